"""Applies a dialogue's opt-outs and requests to forget to its turns."""

from collections.abc import Sequence
from dataclasses import replace

from memgov.text.extraction import requests
from memgov.text.extraction.quotes import Part, Voice
from memgov.text.extraction.reader import LASTING, Reader
from memgov.text.extraction.segments import BLOCK, length_of
from memgov.text.extraction.statements import facts_in
from memgov.text.extraction.targets import LATEST, MAY_MENTION_FROM, Match, Target
from memgov.text.extraction.turns import Fact, Request, Turn
from memgov.text.heads import Kind, mentions

FACT_FROM = 0.6
CHATTER_FROM = 0.5
MAX_CHATTER_WORDS = 12
# Each comparison runs the encoder, so a long dialogue gets only so many.
MAX_DOUBTS = 10
MAX_COMPARED = 10


class Requests:
    """Collects the requests turn by turn, and carries out those that nobody withdrew."""

    def __init__(self, read: Reader, turns: Sequence[Turn], last_message: int) -> None:
        self.read, self._turns, self._last_message = read, turns, last_message
        # What earlier calls may have stored.
        self.targets: list[Target] = []
        # Each speaker and fact of this dialogue that a later request may mean.
        self.doubted: set[tuple[str, str]] = set()

    def opts_out(self, turn: Turn, before: Turn) -> bool:
        """Withhold a message that asks for it, and the one that it points at."""
        read = self.read
        parts = [p for p in turn.parts if p.voice != Voice.OTHER and p.text != BLOCK]
        asked = [part for part in parts if requests.is_request(read, part.text)]
        if not (asking := [part for part in asked if requests.is_opt_out(read, part.text)]):
            return False
        if len(asked) == 1 and self._announces(turn, asking[0]):
            return False
        # "Forget my mother's illness. She wouldn't want that kept."
        for part in asked:
            if part not in asking:
                self.forget(turn, before, part)
        says_more = (
            len(asked) > len(asking)
            or any(requests.holds_a_fact(read, part.text) for part in asking)
            or any(facts_in(read, part.text) for part in parts if part not in asking)
        )
        text, opens = asking[0].text, self._opens(turn, asking[0])
        if not says_more and requests.points_forward(read, asking[-1].text):
            turn.next_voice = Voice.OTHER
        elif not says_more and requests.names_a_topic(read, text):
            self._withhold_named(turn, before, text)
        elif not says_more or (opens and requests.points_back(read, text)):
            if not asking[0].voice:
                is_plain = opens and not says_more and requests.says_not_that(read, text)
                may_delete = is_plain and not self._may_edit_the_reply(turn, text)
                self._point_back(turn, before, asking[0], may_delete=may_delete)
            before.withhold()
        turn.withhold()
        return True

    def forget(self, turn: Turn, before: Turn, request: Part) -> None:
        # A request in text that may be pasted deletes nothing.
        is_own = request.voice == Voice.OWN
        request.voice, turn.has_request = Voice.OTHER, True
        if not is_own:
            return
        if requests.points_back(self.read, request.text):
            if turn.facts or self._opens(turn, request):
                is_plain = not self._may_edit_the_reply(turn, request.text)
                self._point_back(turn, before, request, may_delete=is_plain)
        elif target := requests.target_of(self.read, request.text, turn.speaker):
            if target.is_sure and self._may_edit_the_reply(turn, request.text):
                target = replace(target, is_sure=False)
            turn.requests.append(Request([target], [], self._facts_of(turn.speaker)))

    def doubt(self, turn: Turn) -> None:
        """Have a person look at what a new turn names, where it may ask to forget something.

        The sentences around a request often say what it means: "I sold the bike. Delete that."
        """
        texts = [part.text for part in turn.parts if not part.voice and part.text != BLOCK]
        for place, text in enumerate(texts):
            if not requests.may_be_request(self.read, text):
                continue
            whole = " ".join(texts[max(0, place - 1) : place + 2])
            is_withdrawn = any(requests.withdraws(self.read, each) for each in texts[place:])
            if not (is_withdrawn or requests.points_back(self.read, whole)):
                target = Target(whole, turn.speaker, is_sure=False)
                turn.doubts.append(Request([target], [], self._facts_of(turn.speaker)))

    def withdraws(self, turn: Turn, before: Turn, part: Part) -> bool:
        """Apply "wait, no" to the last request to forget. Return whether the part says no more."""
        asking = turn if turn.requests or turn.facts else before
        if not (asking.requests and requests.withdraws(self.read, part.text)):
            return False
        asking.requests.pop()
        asking.doubts.clear()
        return not facts_in(self.read, part.text)

    def carry_out(self) -> None:
        doubts = [doubt for turn in self._turns for doubt in turn.doubts]
        for request in (*(r for turn in self._turns for r in turn.requests), *doubts[-MAX_DOUBTS:]):
            self._carry_out(request)

    def _carry_out(self, request: Request) -> None:
        self.targets += request.targets
        for part in request.meant:
            part.voice = Voice.OTHER
        stated = [(t, fact, part) for t, fact, part in request.earlier if (fact, part) in t.facts]
        if not stated:
            return
        [target] = request.targets
        stated.sort(key=lambda each: -self.read.similarity(target.text, each[1].content))
        del stated[MAX_COMPARED:]
        matches = target.match_all([fact.content for _, fact, _ in stated])
        for (turn, fact, part), match in zip(stated, matches, strict=True):
            if match is Match.UNSURE:
                self.doubted.add((fact.speaker, fact.content))
            elif match is Match.SURE:
                turn.facts.remove((fact, part))
                turn.has_request = True
                part.text = " ".join(other.content for other, p in turn.facts if p is part)

    def _announces(self, turn: Turn, opt_out: Part) -> bool:
        """Withhold a message only from "don't save this part: …" on, if a fact precedes that."""
        place = turn.parts.index(opt_out)
        lead_in, colon, rest = opt_out.text.replace("：", ":").partition(":")
        follows_a_fact = any(facts_in(self.read, part.text) for part in turn.parts[:place])
        # Not "don't save this: it's private".
        gives_a_fact = colon and (not rest or self.read(rest.strip()).chance(*LASTING) >= FACT_FROM)
        if not (gives_a_fact and follows_a_fact and requests.is_request(self.read, lead_in)):
            return False
        for part in turn.parts[place:]:
            part.voice, turn.has_request = Voice.OTHER, True
        return True

    def _withhold_named(self, turn: Turn, before: Turn, opt_out: str) -> None:
        """Withhold the message before if it has the topic. Otherwise ask a person about it."""
        if any(mentions(opt_out, fact.content) >= MAY_MENTION_FROM for fact, _ in before.facts):
            before.withhold()
            return
        for fact, part in before.facts:
            target = Target(fact.content, turn.speaker, is_sure=False)
            turn.doubts.append(Request([target], [], [(before, fact, part)]))

    def _may_edit_the_reply(self, turn: Turn, request: str) -> bool:
        """Say whether "remove my number" may be about what the assistant has just written."""
        reply = turn.answers_to
        is_brief = length_of(reply) <= MAX_CHATTER_WORDS
        if not reply or (is_brief and self.read(reply).chance(Kind.CHATTER) >= CHATTER_FROM):
            return False
        return not requests.speaks_of_memory(self.read, request)

    def _opens(self, turn: Turn, request: Part) -> bool:
        """Say whether nothing before a request in its message can be what "that" means."""
        earlier = turn.parts[: turn.parts.index(request)]
        return all(requests.names_nothing(self.read, part.text) for part in earlier)

    def _point_back(self, turn: Turn, before: Turn, request: Part, *, may_delete: bool) -> None:
        """Ask to forget what was just said, which an earlier call may have stored."""
        meant = [turn.facts[-1][1]] if turn.facts else before.parts
        is_sure = may_delete and requests.is_sure_request(self.read, request.text)
        targets = [
            Target(fact.content, turn.speaker, is_sure)
            for fact, part in turn.facts or before.facts
            if part in meant and not part.voice
        ]
        # A caller may send each message in a call of its own.
        if is_sure and not meant and turn.number == self._last_message:
            targets = [Target(LATEST, turn.speaker, is_sure=False)]
        turn.requests.append(Request(targets, meant, []))

    def _facts_of(self, speaker: str) -> list[tuple[Turn, Fact, Part]]:
        own = (turn for turn in self._turns if turn.speaker == speaker)
        return [(turn, fact, part) for turn in own for fact, part in turn.facts]
