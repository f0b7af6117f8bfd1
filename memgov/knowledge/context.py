"""Builds the context for an agent's prompt: one text within a budget of tokens."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import chain, zip_longest
from uuid import UUID

from django.utils import timezone

from memgov.knowledge.asked_for import Shown, secrets_asked_for, with_secrets
from memgov.knowledge.background import Background, Reason, load_background, waits_to_be_asked
from memgov.knowledge.conflicts import open_among
from memgov.knowledge.context_lines import LineWriter, estimate_tokens, excerpt
from memgov.knowledge.expansion import expand_hits
from memgov.knowledge.models import Conflict
from memgov.knowledge.patterns.models import Pattern
from memgov.knowledge.patterns.strategies import choose_strategies
from memgov.knowledge.repair.models import maybe_unwanted
from memgov.knowledge.topics import permanent_passage
from memgov.memories.models import Memory
from memgov.memories.usage import record_recall
from memgov.memories.visibility import check_subject
from memgov.search.filters import Owners
from memgov.search.pipeline import search
from memgov.search.query import Hit, SearchQuery, SearchResult
from memgov.text.encoder import reusing_encodings
from tenants.actors import Actor
from tenants.scope import tenant_scope

DEFAULT_TOKENS = 1000
MAX_TOKENS = 100_000
MAX_MATCHES = 20
# The part of the budget that standing facts get before the query is looked at.
STANDING_SHARE = 0.7
# So many matches, and so many lasting facts, come before the buffer and further standing facts.
TOP = 3
# What a line costs without its text, and about the least that it costs with one.
DATE_TOKENS = 11
MIN_LINE_TOKENS = 14
# A text is long if it takes more than this. It comes as an excerpt until the others have a place.
EXCERPT_TOKENS = 120
MIN_EXCERPT_TOKENS = 20


class Section(StrEnum):
    """The headings, in the text's order."""

    STANDING = "Standing facts"
    MORE_STANDING = "More standing facts"
    INTERESTS = "Current interests"
    STRATEGIES = "Strategies"
    LASTING = "Preferences and facts"
    BUFFER = "This conversation"
    MATCHES = "Best matches"


@dataclass(frozen=True)
class Line:
    """One memory in a context."""

    memory: Memory
    section: Section
    reason: Reason
    # The search result, if it is one and is no standing fact.
    hit: Hit | None = None
    text: str = ""
    is_excerpt: bool = False


@dataclass(frozen=True)
class Context:
    text: str
    tokens: int
    # In the text's order.
    lines: Sequence[Line]
    # How many protected memories did not fit.
    omitted: int
    conflicts: Sequence[Conflict]
    # The line of each strategy, in the text's order.
    strategies: Mapping[UUID, str]
    # None when the context was not recorded.
    recall_id: UUID | None = None

    @property
    def memory_ids(self) -> list[UUID]:
        return list(dict.fromkeys(line.memory.pk for line in self.lines))


def _statement(memory: Memory) -> UUID:
    """Return an id that the copies of one statement share."""
    return memory.duplicate_group or memory.pk


class _Page:
    """The lines that have been given a place, and the tokens that they take."""

    def __init__(self, writer: LineWriter, shown: Shown) -> None:
        self._writer, self._shown = writer, shown
        self.sections: dict[Section, list[Line]] = {section: [] for section in Section}
        self.placed: dict[UUID, Line] = {}
        self.interests = ""
        self.strategies: dict[UUID, str] = {}
        self.tokens = 0
        self._texts: dict[tuple[UUID, bool], str] = {}

    def _prefix(self, line: Line) -> str:
        return self._writer.prefix(line.memory, is_match=line.hit is not None)

    def _whole_text(self, line: Line) -> str:
        shown = self._shown.get(line.memory.pk, ()) if line.hit else ()
        if (key := (line.memory.pk, bool(shown))) not in self._texts:
            self._texts[key] = self._writer.text(line.memory, shown)
        return self._texts[key]

    def add(self, lines: Iterable[Line], budget: int) -> None:
        """Place each line that fits the budget. Of a long text, place an excerpt."""
        for line in lines:
            if budget - self.tokens < MIN_LINE_TOKENS:
                return
            earlier = self.placed.get(_statement(line.memory))
            # A match repeats a standing fact only to give what that line had to leave out.
            if not earlier or (line.hit and not earlier.hit):
                self._add(line, budget, earlier)

    def _add(self, line: Line, budget: int, earlier: Line | None) -> None:
        # Masking is slow, so first see whether the text, or an excerpt of it, can fit.
        start, left = line.memory.content[: 5 * EXCERPT_TOKENS], budget - self.tokens - DATE_TOKENS
        if left < min(len(start) / 4, MIN_EXCERPT_TOKENS):
            return
        if left < (size := estimate_tokens(start)) <= EXCERPT_TOKENS:
            return
        prefix, section = self._prefix(line), self.sections[line.section]
        heading, text = "" if section else f"## {line.section}\n\n", self._whole_text(line)
        room = min(EXCERPT_TOKENS, budget - self.tokens - estimate_tokens(f"{heading}{prefix}\n"))
        if is_excerpt := size > EXCERPT_TOKENS and estimate_tokens(text) > room:
            passage = line.hit.passage if line.hit else permanent_passage(line.memory)
            text = excerpt(text, passage, room)
        cost = estimate_tokens(f"{heading}{prefix}{text}\n")
        is_new = text and not (earlier and text.strip("… ") in earlier.text)
        if is_new and self.tokens + cost <= budget:
            section.append(replace(line, text=prefix + text, is_excerpt=is_excerpt))
            self.placed[_statement(line.memory)] = section[-1]
            self.tokens += cost

    def add_interests(self, labels: Sequence[str], budget: int) -> None:
        line = self._writer.interests(labels)
        cost = estimate_tokens(f"## {Section.INTERESTS}\n\n{line}\n")
        if labels and self.tokens + cost <= budget:
            self.interests, self.tokens = line, self.tokens + cost

    def add_strategies(self, strategies: Sequence[Pattern], budget: int) -> None:
        for strategy in strategies:
            heading = "" if self.strategies else f"## {Section.STRATEGIES}\n\n"
            line = self._writer.strategy(strategy.text)
            if self.tokens + (cost := estimate_tokens(f"{heading}{line}\n")) <= budget:
                self.strategies[strategy.pk], self.tokens = line, self.tokens + cost

    def text(self) -> str:
        texts = {section: [line.text for line in lines] for section, lines in self.sections.items()}
        texts[Section.INTERESTS] += filter(None, [self.interests])
        texts[Section.STRATEGIES] += self.strategies.values()
        return "\n\n".join(
            "\n".join([f"## {section}", *lines]) for section, lines in texts.items() if lines
        )

    def complete(self, sections: Iterable[Section], budget: int) -> None:
        """Replace each excerpt in these sections with its whole text, if the budget has room."""
        for lines in map(self.sections.__getitem__, sections):
            for place, line in enumerate(lines):
                if not line.is_excerpt:
                    continue
                whole = self._prefix(line) + self._whole_text(line)
                more = estimate_tokens(f"{whole}\n") - estimate_tokens(f"{line.text}\n") + 1
                if self.tokens + more <= budget:
                    lines[place] = replace(line, text=whole, is_excerpt=False)
                    self.placed[_statement(line.memory)] = lines[place]
                    self.tokens += more


def _in_turns(first: Sequence[Line], second: Sequence[Line]) -> Iterable[Line]:
    return filter(None, chain.from_iterable(zip_longest(first, second)))


def _fill(
    page: _Page,
    background: Background,
    hits: Sequence[Hit],
    strategies: Sequence[Pattern],
    budget: int,
) -> None:
    """Spend the budget, the most important lines first."""
    standing = [Line(memory, Section.STANDING, reason) for memory, reason in background.standing]
    # This part must not depend on the query, or a provider could not cache it.
    page.add(standing[:1], budget)
    page.add(standing[1:], share := int(STANDING_SHARE * budget))
    page.complete([Section.STANDING], share)

    by_id, buffered = {hit.memory.pk: hit for hit in hits}, set(background.buffer)

    def line_of(memory: Memory) -> Line:
        hit = by_id.get(memory.pk)
        if memory in buffered:
            return Line(memory, Section.BUFFER, Reason.BUFFER, hit)
        if hit:
            return Line(memory, Section.MATCHES, Reason.MATCH, hit)
        return Line(memory, Section.LASTING, Reason.LASTING)

    matches = [line_of(hit.memory) for hit in hits]
    lasting = [line_of(m) for m in background.lasting if _statement(m) not in page.placed]
    # Without a query, no lasting fact is more pressing than a protected one.
    top = TOP if background.similarities else 0
    page.add(_in_turns(matches[:TOP], lasting[:top]), budget)
    page.add((replace(line, section=Section.MORE_STANDING) for line in standing), budget)
    page.add(map(line_of, background.buffer), budget)
    page.add_strategies(strategies, budget)
    page.add_interests(background.interests, budget)
    page.complete([Section.MATCHES], (page.tokens + budget) // 2)
    page.add(_in_turns(lasting[top:], matches[TOP:]), budget)
    page.complete(reversed(list(Section)[1:]), budget)

    turns = {memory: place for place, memory in enumerate(background.buffer)}
    page.sections[Section.BUFFER].sort(key=lambda line: -turns[line.memory])
    ranks = {memory_id: place for place, memory_id in enumerate(by_id)}
    page.sections[Section.MATCHES].sort(key=lambda line: ranks[line.memory.pk])


def _omitted(page: _Page, background: Background, hits: Sequence[Hit]) -> int:
    """Count the protected memories that have no line: standing facts, and those asked for."""
    asked_for = {_statement(hit.memory) for hit in hits if waits_to_be_asked(hit.memory)}
    placed = [line.memory for line in page.placed.values()]
    standing = sum(memory.protected and not waits_to_be_asked(memory) for memory in placed)
    return max(0, background.standing_count - standing) + len(asked_for - page.placed.keys())


def build_context(
    *, actor: Actor, query: SearchQuery, max_tokens: int = DEFAULT_TOKENS, record: bool = True
) -> Context:
    """Assemble the context, and record the recall unless `record` is false.

    The query's text may be empty. Only the lines that matched it count as accesses.
    """
    # The search and the choice of secrets may both read the query.
    with tenant_scope(actor.tenant), reusing_encodings():
        check_subject(actor, query.subject)
        query = replace(query, limit=MAX_MATCHES)
        owners = Owners.named_in(query)
        found = SearchResult([])
        if query.text.strip():
            found = search(actor=actor, query=query, expand=expand_hits, record=False)
        hits, max_lines = found.hits, max_tokens // MIN_LINE_TOKENS + 1
        background = load_background(actor, query, found.parsed, owners, max_lines)
        question = found.parsed.question if found.parsed else ""
        shown = secrets_asked_for(question, hits, background.secrets)
        hits = with_secrets(hits, background.secrets, shown)
        matches = [hit.memory for hit in hits]
        standing = [memory for memory, _ in background.standing]
        candidates = {m.pk for m in (*matches, *standing, *background.buffer, *background.lasting)}
        conflicts, unwanted = open_among(actor, candidates), maybe_unwanted(candidates)
        background.lasting = [memory for memory in background.lasting if memory.pk not in unwanted]
        period = found.parsed.period if found.parsed else None
        writer = LineWriter(
            actor, conflicts=conflicts, unwanted=unwanted, as_of=query.as_of, period=period
        )
        page = _Page(writer, shown)
        strategies = [] if query.as_of else choose_strategies(actor, owners.subject_id)
        _fill(page, background, hits, strategies, max_tokens)

        lines = list(chain.from_iterable(page.sections.values()))
        included = {line.memory.pk for line in lines}
        context = Context(
            text=page.text(),
            tokens=page.tokens,
            lines=lines,
            omitted=_omitted(page, background, hits),
            conflicts=[c for c in conflicts if included & {c.older_id, c.newer_id}],
            strategies=page.strategies,
        )
        if not record:
            return context
        matched = list(dict.fromkeys(line.memory.pk for line in lines if line.hit))
        recall_id = record_recall(
            actor=actor,
            subject_id=owners.subject_id,
            memory_ids=matched,
            background=[*sorted(included.difference(matched)), *page.strategies],
            at=timezone.now(),
        )
        return replace(context, recall_id=recall_id)
