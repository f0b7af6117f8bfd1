"""Which field of a memory each column of a spreadsheet holds."""

from collections.abc import Collection, Mapping, Sequence

from django.utils.translation import gettext

from memgov.core.errors import InvalidError
from memgov.ingest.imports.cells import READERS
from memgov.ingest.imports.records import quoted

# Under its own heading, in the memory's metadata.
EXTRA = "extra"
IGNORE = "ignore"
TARGETS = (*READERS, EXTRA, IGNORE)
# The two columns that a list of refused rows adds, so that it can be mended and imported.
REFUSAL_HEADER = ["refused_line", "refused_because"]

# Not "id": many files number their rows from 1, and each would overwrite the last.
_OTHER_NAMES = {
    "content": "memory memories text fact note notes 内容 记忆",
    "subject": "user userid subjectid customer customerid 主体 用户",
    "agent": "agentid 智能体",
    "conversation": "conversationid session sessionid runid threadid",
    "task": "taskid",
    "tags": "tag labels categories category 标签",
    "ttl_class": "class",
    "importance": "重要性",
    "created_at": "created createdon stated date timestamp 创建时间 日期",
    "expires_at": "expires expiry expireson expirationdate expirydate",
}


def plain(heading: str) -> str:
    return "".join(filter(str.isalnum, heading[:200].casefold()))


_FIELDS = {plain(name): name for name in READERS}
_KNOWN = {other: name for name, others in _OTHER_NAMES.items() for other in others.split()}
_KNOWN |= _FIELDS | {plain(heading): IGNORE for heading in REFUSAL_HEADER}


def familiarity(cells: Sequence[str], chosen: Collection[str]) -> tuple[int, int]:
    """How much a row looks like the header: by the headings that were chosen, then usual ones.

    A field's own name counts double.
    """
    names = set(map(plain, cells)) - {""}
    usual = sum((name in _KNOWN) + (name in _FIELDS) for name in names)
    return len(names.intersection(map(plain, chosen))), usual


def _choices(header: Sequence[str], chosen: Mapping[str, str]) -> dict[str, str]:
    by_plain, choices = {plain(heading): heading for heading in header}, {}
    for name, target in chosen.items():
        heading = name if name in header else by_plain.get(plain(name))
        if heading is None:
            known = ", ".join(map(quoted, header))
            raise InvalidError.of(
                "column",
                gettext("There is no %(name)s. The file has %(known)s.")
                % {"name": quoted(name), "known": known},
            )
        if target not in TARGETS:
            raise InvalidError.of(
                "column", gettext("Choose one of %(targets)s.") % {"targets": ", ".join(TARGETS)}
            )
        choices[heading] = target
    return choices


def map_columns(header: Sequence[str], chosen: Mapping[str, str]) -> dict[str, str]:
    """A choice beats a field's own name, and that beats another name for it."""
    choices = _choices(header, chosen)
    mapping = dict(choices)
    for names in (_FIELDS, _KNOWN):
        taken = set(mapping.values()) - {IGNORE}
        for heading in header:
            if (target := names.get(plain(heading))) and target not in taken:
                mapping.setdefault(heading, target)
    return {heading: mapping.get(heading, EXTRA) for heading in header}


def check_mapping(mapping: Mapping[str, str], chosen: Mapping[str, str], subject: str) -> None:
    def listed(target: str) -> str:
        return ", ".join(quoted(heading) for heading in mapping if mapping[heading] == target)

    targets = list(mapping.values())
    if "content" not in targets:
        known = ", ".join(map(quoted, mapping))
        raise InvalidError.of(
            "column",
            gettext("No heading says content. Choose which of %(known)s holds the memory.")
            % {"known": known},
        )
    for name in READERS:
        if targets.count(name) > 1:
            raise InvalidError.of(
                "column",
                gettext("%(headings)s each hold %(name)s. Choose one.")
                % {"headings": listed(name), "name": name},
            )
    decided = _choices(list(mapping), chosen)
    unknown = [h for h, target in mapping.items() if target == EXTRA and h not in decided]
    if unknown and "subject" not in targets and not subject:
        # Guessing wrong would show one person's memories to every other.
        raise InvalidError.of(
            "column",
            gettext(
                "No heading says subject, so every user would be shown these memories. "
                "Choose which of %(headings)s is the subject, or say of each that it "
                "goes into the metadata (extra) or is left out (ignore)."
            )
            % {"headings": ", ".join(map(quoted, unknown))},
        )
