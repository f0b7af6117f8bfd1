"""Reads the messages of a dialogue in order, since each may complete or take back the last."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import groupby

from memgov.text.extraction import answers, requests
from memgov.text.extraction.quotes import Part, Voice, mark_quotes
from memgov.text.extraction.reader import LASTING, Reader
from memgov.text.extraction.segments import (
    clauses_of,
    is_question,
    length_of,
    sentences_of,
    words,
)
from memgov.text.extraction.statements import (
    facts_in,
    inferences_in,
    is_about_the_speaker,
    refers_back,
    says_there_are_several,
)
from memgov.text.extraction.turns import Fact, Turn
from memgov.text.extraction.unwanted import Requests
from memgov.text.heads import STATEMENTS, Kind

USER, ASSISTANT = "user", "assistant"

QUALIFIER_FROM = 0.5
CORRECTION_FROM = 0.6
JOKE_FROM = 0.6
SURE_JOKE_FROM = 0.9
SAME_SOURCE_FROM = 0.6
OWN_FACT_FROM = 0.7
MAX_ITEM_WORDS = 3
MAX_GREETING_WORDS = 2
MAX_JOINED = 1000
_PASSING = ("event", "momentary")

Message = Mapping[str, str]


class Dialogue:
    """What the users and the assistant say in some messages, by each message's number."""

    def __init__(self, messages: Mapping[int, Message]) -> None:
        self.read = Reader()
        self._messages = messages
        self._turns = [Turn(-1, "", [])]
        said = {n: sentences_of(m["content"]) for n, m in messages.items() if m["role"] == USER}
        self.requests = Requests(self.read, self._turns, max(said, default=0))
        self.read.read_all(
            text for each in said.values() for s in each for text in (s, *clauses_of(s))
        )
        reply = ""
        for number, message in messages.items():
            if number in said:
                self._add_turn(number, said[number], reply)
                reply = ""
            else:
                self._turns[-1].replies.append(number)
                reply = message["content"] or reply
        self.requests.carry_out()

    def facts(self) -> list[Fact]:
        """Return what the users state, and then what the assistant says of them."""
        stated, inferred = [], []
        for turn in self._turns:
            for fact, part in turn.facts:
                fact.unsure = part.voice == Voice.UNSURE
                stated += [fact] if part.voice != Voice.OTHER else []
            inferred += [
                Fact(content, number, turn.speaker, inferred=True)
                for number in (turn.replies if turn.is_plain else ())
                for content in inferences_in(self._messages[number]["content"])
            ]
        return stated + inferred

    def for_a_model(self) -> dict[int, Message]:
        """Return the messages without what must not be remembered."""
        left: dict[int, Message] = {}
        for turn in self._turns:
            if turn.is_plain:
                numbers = [n for n in (turn.number, *turn.replies) if n in self._messages]
                left |= {n: self._messages[n] for n in numbers}
            elif kept := [part.text for part in turn.parts if part.voice != Voice.OTHER]:
                left[turn.number] = {**self._messages[turn.number], "content": " ".join(kept)}
        return left

    def from_a_model(self, number: int, content: str, inferred: bool) -> Fact:
        """Return a model's fact. Beside quoted text it must resemble the user's own words."""
        turn = next(t for t in self._turns if number == t.number or number in t.replies)
        fact = Fact(content, number, turn.speaker, inferred or number != turn.number)
        if not turn.is_plain:
            own = self.read.similarity(content, *(p.text for p in turn.parts if not p.voice))
            other = self.read.similarity(content, *(p.text for p in turn.parts if p.voice))
            fact.unsure = own < max(other, SAME_SOURCE_FROM)
        doubted = [
            f.content for f, _ in turn.facts if (f.speaker, f.content) in self.requests.doubted
        ]
        if doubted and self.read.similarity(content, *doubted) >= SAME_SOURCE_FROM:
            self.requests.doubted.add((turn.speaker, content))
        return fact

    def _add_turn(self, number: int, sentences: list[str], reply: str) -> None:
        question = answers.question_in(reply)
        speaker = self._messages[number].get("name", "")
        own = (turn for turn in reversed(self._turns) if turn.speaker == speaker)
        before = next(own, self._turns[0])
        first_line, _, others = self._messages[number]["content"].strip().partition("\n")
        in_first_line = len(sentences_of(first_line) if others else sentences)
        parts, next_voice = mark_quotes(self.read, sentences, in_first_line)
        for part in parts:
            part.voice = max(part.voice, before.next_voice)
        turn = Turn(number, speaker, parts, answers_to=reply, next_voice=next_voice)
        self._turns.append(turn)
        if requests.declines_an_offer(self.read, question, sentences):
            return
        self.requests.doubt(turn)
        if self.requests.opts_out(turn, before):
            return
        turn.parts = parts = [each for part in parts for each in self._apart(part)]
        for index, (is_first, after_own_facts) in enumerate(self._preceding(parts)):
            if (part := parts[index]).voice == Voice.OTHER:
                continue
            if self.requests.withdraws(turn, before, part):
                continue
            if requests.is_request(self.read, part.text):
                self.requests.forget(turn, before, part)
            elif not (
                self._takes_back(turn, before, part)
                or self._corrects(turn, before, part)
                or self._adds_to_answer(turn, before, part, question)
                or (question and not turn.facts and self._answers(turn, part, question))
                or (index > 0 and self._continues(turn, parts[index - 1], part))
            ):
                is_plain = is_first or (after_own_facts and is_about_the_speaker(part.text))
                turn.facts += [
                    (Fact(content, number, speaker, may_supersede=is_plain), part)
                    for content in facts_in(self.read, part.text)
                ]
        self._join_several(turn)

    def _preceding(self, parts: Iterable[Part]) -> Iterator[tuple[bool, bool]]:
        """Yield for each part whether only greetings precede it, and whether only own facts do.

        Anything else may make it a dream, a guess or somebody else's news.
        """
        is_first = after_own_facts = True
        for part in parts:
            yield is_first, after_own_facts
            if length_of(part.text) > MAX_GREETING_WORDS:
                is_first, after_own_facts = False, after_own_facts and self._is_own_fact(part.text)

    def _is_own_fact(self, text: str) -> bool:
        if not is_about_the_speaker(text):
            return False
        reading = self.read(text)
        return reading.chance(*STATEMENTS) >= OWN_FACT_FROM and reading.category not in _PASSING

    def _join_several(self, turn: Turn) -> None:
        """Keep "I have two jobs" with "I work at Birch", which alone would replace another job."""
        if not any(says_there_are_several(self.read, fact.content) for fact, _ in turn.facts):
            return
        joined: list[tuple[Fact, Part]] = []
        runs = groupby(turn.facts, lambda f: (self.read(f[0].content).category, f[1].voice))
        for _, each in runs:
            run = list(each)
            texts = [fact.content for fact, _ in run]
            is_short = sum(map(len, texts)) <= MAX_JOINED
            if is_short and any(says_there_are_several(self.read, text) for text in texts):
                for text in texts[1:]:
                    run[0][0].extend(text)
                run = [(run[0][0], run[-1][1])]
            joined += run
        turn.facts = joined

    def _apart(self, part: Part) -> list[Part]:
        """Part a request to forget from the facts that share its sentence."""
        if part.voice or not requests.is_request(self.read, part.text):
            return [part]
        return [Part(text, part.voice) for text in requests.split_request(self.read, part.text)]

    def _takes_back(self, turn: Turn, before: Turn, part: Part) -> bool:
        """Apply "just kidding" to the sentence before it, and doubt the rest of that message."""
        clauses = clauses_of(part.text) or [part.text]
        chances = [self.read(clause).chance(Kind.JOKE) for clause in clauses]
        chance = max(self.read(part.text).chance(Kind.JOKE), *chances)
        if chance < JOKE_FROM:
            return False
        voice = Voice.OTHER if chance >= SURE_JOKE_FROM else Voice.UNSURE
        at = chances.index(max(chances))
        if any(facts_in(self.read, clause) for clause in clauses[:at]):
            part.voice = max(part.voice, voice)
            return voice == Voice.OTHER
        meant = [each for _, each in turn.facts or before.facts]
        for each in meant:
            each.voice = max(each.voice, voice if each is meant[-1] else Voice.UNSURE)
        # "Just kidding, I live in Leeds."
        part.text = ", ".join(clauses[at + 1 :])
        return not part.text

    def _corrects(self, turn: Turn, before: Turn, part: Part) -> bool:
        facts = [fact for fact, each in turn.facts or before.facts if each.voice != Voice.OTHER]
        if not facts or self.read(part.text).chance(Kind.CORRECTION) < CORRECTION_FROM:
            return False
        if answers.is_only_a_marker(self.read, part.text):
            return True
        if found := answers.corrected(self.read, [fact.content for fact in facts], part.text):
            facts[found[0]].content = found[1]
        elif len(facts[-1].content) < MAX_JOINED:
            facts[-1].content += f" ({part.text})"
        # The replies repeat the wrong value.
        before.replies = before.replies if turn.facts else []
        return True

    def _answers(self, turn: Turn, part: Part, question: str) -> bool:
        # Only the user's own chatter may come before the answer.
        earlier = turn.parts[: turn.parts.index(part)]
        if any(p.voice or self.read(p.text).chance(Kind.CHATTER) < 0.9 for p in earlier):
            return False
        text = answers.without_counter_question(self.read, part.text)
        fits = answers.adds_to_an_answer if earlier else answers.is_short_answer
        if not fits(self.read, text):
            return False
        if answer := answers.whole_answer(self.read, question, text):
            fact = Fact(answer.text, turn.number, turn.speaker)
            fact.must_keep, fact.category = answer.must_keep, answer.category
            turn.facts.append((fact, part))
            turn.answer = fact, answer
        return answer is not None

    def _adds_to_answer(self, turn: Turn, before: Turn, part: Part, question: str) -> bool:
        """Complete a vital answer: "yes" / "To what?" / "latex", or "nuts" / "and shellfish"."""
        source = turn if turn.facts else before
        if part.voice or not (source.answer and source.facts):
            return False
        (fact, answer), (last, stated_in) = source.answer, source.facts[-1]
        if last is not fact or stated_in.voice or not answer.must_keep:
            return False
        if len(fact.content) > MAX_JOINED or not answers.is_short_answer(self.read, part.text):
            return False
        if source is before and before.replies:
            if not (answer.is_yes and question and answers.is_follow_up(self.read, question)):
                return False
            added = answers.whole_answer(self.read, question, part.text)
            # Another vital question stands alone.
            if not added or added.must_keep is False or added.category not in ("", fact.category):
                return False
            fact.extend(added.text)
        elif answers.adds_to_an_answer(self.read, part.text):
            fact.extend(part.text, ",")
        else:
            return False
        source.facts.pop()
        turn.facts.append((fact, part))
        turn.answer = fact, replace(answer, is_yes=False)
        return True

    def _continues(self, turn: Turn, previous: Part, part: Part) -> bool:
        """Join a qualifier, or a sentence about "he" or "she", to the fact before it."""
        if not turn.facts or turn.facts[-1][1] is not previous or previous.voice != part.voice:
            return False
        fact, reading = turn.facts[-1][0], self.read(part.text)
        is_item = ":" in fact.content and len(words(part.text)) <= MAX_ITEM_WORDS
        is_qualifier = reading.chance(Kind.FRAGMENT) >= QUALIFIER_FROM or (
            is_item and reading.chance(Kind.CHATTER) < 0.9 and not is_about_the_speaker(part.text)
        )
        is_dependent = refers_back(part.text) and reading.chance(*LASTING, Kind.TRIVIA) >= 0.3
        if is_question(part.text) or len(fact.content) > MAX_JOINED:
            return False
        if is_qualifier or is_dependent:
            fact.extend(part.text, "," if is_item else ".")
            turn.facts[-1] = fact, part
        return is_qualifier or is_dependent
