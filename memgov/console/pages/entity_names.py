"""Names entities for people: a subject's own card gets their name, and attributes get labels."""

from collections.abc import Collection
from uuid import UUID

from django.db.models import QuerySet
from django.utils.translation import gettext, pgettext_lazy

from memgov.compliance.models import Alias
from memgov.knowledge.facts import entity_id, name_topic
from memgov.knowledge.graph import facts_seen_by
from memgov.knowledge.models import Fact
from memgov.memories.models import Memory, Subject
from memgov.text.tokens import fold
from tenants.actors import Actor

# Names are encrypted, so a search by a part of one has to decrypt them.
MAX_SEARCHED = 20_000

# The attributes and relations that the parser names. Any other is shown as its writer gave it.
LABELS = {
    "accept": pgettext_lazy("attribute", "accept"),
    "address": pgettext_lazy("attribute", "address"),
    "age": pgettext_lazy("attribute", "age"),
    "allergic to": pgettext_lazy("attribute", "allergic to"),
    "allow": pgettext_lazy("attribute", "allow"),
    "birthday": pgettext_lazy("attribute", "birthday"),
    "blood type": pgettext_lazy("attribute", "blood type"),
    "budget": pgettext_lazy("attribute", "budget"),
    "call": pgettext_lazy("attribute", "call"),
    "caused": pgettext_lazy("attribute", "caused"),
    "close": pgettext_lazy("attribute", "close"),
    "commute": pgettext_lazy("attribute", "commute"),
    "contain": pgettext_lazy("attribute", "contain"),
    "cost": pgettext_lazy("attribute", "cost"),
    "deadline": pgettext_lazy("attribute", "deadline"),
    "depends on": pgettext_lazy("attribute", "depends on"),
    "drink": pgettext_lazy("attribute", "drink"),
    "drive": pgettext_lazy("attribute", "drive"),
    "earn": pgettext_lazy("attribute", "earn"),
    "eat": pgettext_lazy("attribute", "eat"),
    "email": pgettext_lazy("attribute", "email"),
    "end": pgettext_lazy("attribute", "end"),
    "expire": pgettext_lazy("attribute", "expire"),
    "favourite colour": pgettext_lazy("attribute", "favourite colour"),
    "follow": pgettext_lazy("attribute", "follow"),
    "get": pgettext_lazy("attribute", "get"),
    "go": pgettext_lazy("attribute", "go"),
    "had": pgettext_lazy("attribute", "had"),
    "have": pgettext_lazy("attribute", "have"),
    "is in": pgettext_lazy("attribute", "is in"),
    "language": pgettext_lazy("attribute", "language"),
    "leads": pgettext_lazy("attribute", "leads"),
    "likes": pgettext_lazy("attribute", "likes"),
    "listen": pgettext_lazy("attribute", "listen"),
    "live": pgettext_lazy("attribute", "live"),
    "lives in": pgettext_lazy("attribute", "lives in"),
    "manager": pgettext_lazy("attribute", "manager"),
    "married to": pgettext_lazy("attribute", "married to"),
    "name": pgettext_lazy("attribute", "name"),
    "need": pgettext_lazy("attribute", "need"),
    "open": pgettext_lazy("attribute", "open"),
    "own": pgettext_lazy("attribute", "own"),
    "owned by": pgettext_lazy("attribute", "owned by"),
    "owner": pgettext_lazy("attribute", "owner"),
    "part of": pgettext_lazy("attribute", "part of"),
    "pay": pgettext_lazy("attribute", "pay"),
    "phone": pgettext_lazy("attribute", "phone"),
    "play": pgettext_lazy("attribute", "play"),
    "prefer": pgettext_lazy("attribute", "prefer"),
    "run": pgettext_lazy("attribute", "run"),
    "runs on": pgettext_lazy("attribute", "runs on"),
    "smoke": pgettext_lazy("attribute", "smoke"),
    "speak": pgettext_lazy("attribute", "speak"),
    "speaks": pgettext_lazy("attribute", "speaks"),
    "start": pgettext_lazy("attribute", "start"),
    "status": pgettext_lazy("attribute", "status"),
    "store": pgettext_lazy("attribute", "store"),
    "study": pgettext_lazy("attribute", "study"),
    "support": pgettext_lazy("attribute", "support"),
    "take": pgettext_lazy("attribute", "take"),
    "teach": pgettext_lazy("attribute", "teach"),
    "time zone": pgettext_lazy("attribute", "time zone"),
    "travel": pgettext_lazy("attribute", "travel"),
    "use": pgettext_lazy("attribute", "use"),
    "uses": pgettext_lazy("attribute", "uses"),
    "wake": pgettext_lazy("attribute", "wake"),
    "want": pgettext_lazy("attribute", "want"),
    "was in": pgettext_lazy("attribute", "was in"),
    "wear": pgettext_lazy("attribute", "wear"),
    "weigh": pgettext_lazy("attribute", "weigh"),
    "work": pgettext_lazy("attribute", "work"),
    "works as": pgettext_lazy("attribute", "works as"),
    "works at": pgettext_lazy("attribute", "works at"),
    "works on": pgettext_lazy("attribute", "works on"),
}


def label_of(attribute: str) -> str:
    if attribute.endswith(" version"):
        return gettext("%(name)s version") % {"name": attribute.removesuffix(" version")}
    return str(LABELS.get(attribute, attribute))


def _stated_names(actor: Actor, entities: Collection[UUID]) -> dict[UUID, str]:
    facts = facts_seen_by(actor).filter(topic__in=list(map(name_topic, entities)))
    claims = facts.order_by("stated_at").values_list("entity", "claim")
    return {entity: claim["value"] for entity, claim in claims if not claim["negated"]}


def own_names(actor: Actor, memories: Collection[Memory]) -> dict[UUID, str]:
    """Name the entity that says "I" in each memory: as it calls itself, or else as its subject."""
    names = {
        entity_id(m.owner): m.subject.name if m.subject else gettext("The user") for m in memories
    }
    return names | _stated_names(actor, names)


def named_like(actor: Actor, entities: QuerySet[Fact], text: str) -> list[UUID]:
    """Return the entities with this text in their name, or in a name of the subject that they are.

    `entities` has one fact of each. Only the latest `MAX_SEARCHED` are read.
    """
    rows = entities.order_by("-stated_at").values_list("entity", "name", "memory__subject")
    latest = list(rows[:MAX_SEARCHED])
    own = {pk: entity_id(pk) for pk in {subject for *_, subject in latest if subject}}
    names = [(entity, name) for entity, name, subject in latest if entity != own.get(subject)]
    subjects = Subject.objects.filter(pk__in=own).values_list("pk", "name")
    aliases = Alias.objects.filter(subject__in=own).values_list("subject", "name")
    names += [(own[subject], name) for subject, name in (*subjects, *aliases)]
    names += _stated_names(actor, own.values()).items()
    words = fold(text).casefold().split()
    return [entity for entity, name in names if all(w in fold(name).casefold() for w in words)]
