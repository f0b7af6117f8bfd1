"""Extracts facts from messages by rules, and skips what the user asked not to have remembered."""

import re
from collections.abc import Iterator, Mapping
from itertools import pairwise

from memgov.text.claims.parser import MAX_LENGTH, clauses_of, is_assertion, parse_claims
from memgov.text.claims.vocabulary import ARTICLES, THIRD_PERSON
from memgov.text.heads import STATEMENTS, predict
from memgov.text.secrets import MASK
from memgov.text.sentences import HAN, Sentence, normalize, sentences

# Messages that the user asked not to have remembered.

_THIS = r"(?:(?:any of )?(?:this|that)|it|the (?:following|above)|what I (?:just )?(?:said|wrote))"
_END = r"(?: please| anywhere| though| about me| (?:in|to) (?:your )?memory)? ?(?:[.,;:!?]|$)"
_REQUEST = re.compile(
    # At the start of a clause, since "I don't remember this" asks for nothing.
    r"(?:^|[,:] |\b(?:but(?! \S+ remember)|please|(?:can|could) you|rather you) )"
    rf"(?:(?:don'?t|do not|never|not) (?:(?:remember|memori[sz]e) (?:{_THIS}|my)\b"
    rf"|(?:store|save|record|keep|note) {_THIS}{_END})|forget {_THIS}{_END})"
    rf"|\bdon'?t want you to (?:remember|store|save|record) (?:{_THIS}|my)\b|\boff the record\b"
    r"|(?:不要|别|不用|请勿)(?:把.{1,12})?(?:记住|记下|(?:记录?|保存)(?=[这那它我刚,。!了]|$))"
    r"|(?<![别要能没会])忘[掉记了](?=我?刚才|这句|这个吧)",
    re.IGNORECASE,
)
_BACKWARDS = re.compile(r"what I|the above|刚才", re.IGNORECASE)
_FILLER = re.compile(
    r"\b(?:please|actually|oh|wait|sorry|thanks|no|ok|I|keep|this|that|is|was)\b"
    r"|[\W请这那个些句话件事它吧了]",
    re.IGNORECASE,
)


def _looks_back(text: str) -> bool:
    """A request that says nothing else is about the message before it."""
    return not _FILLER.sub("", _REQUEST.sub("", text)) or bool(_BACKWARDS.search(text))


def drop_opted_out(messages: Mapping[int, Mapping[str, str]]) -> dict[int, Mapping[str, str]]:
    """Leaves out each turn that asks for it, and the turn before if that is what it points at.

    A turn is a user's message with the replies to it, which may repeat it.
    """
    turns: list[list[int]] = [[]]
    for number, message in messages.items():
        if message["role"] == "user":
            turns.append([])
        turns[-1].append(number)
    withheld: set[int] = set()
    for before, turn in pairwise(turns):
        text = normalize(messages[turn[0]]["content"])
        if any(_REQUEST.search(sentence.written) for sentence in sentences(text)):
            withheld.update(turn, before if _looks_back(text) else ())
    return {number: message for number, message in messages.items() if number not in withheld}


# Cutting messages into atomic facts, without a language model.

# A sentence that the parser cannot take apart is kept whole if it is this likely a statement.
WORTH_KEEPING = 0.15
MAX_ITEM = 4
MAX_PLAIN_WORDS = 2
MAX_CHINESE_ITEM = 5

_LISTING = re.compile(
    r"(.*?\b(?:uses?|using|likes?|loves?|enjoys?|hates?|speaks?|allergic to|depends? on|supports?)"
    r" |.*?(?:使用|喜欢|讨厌|会说|依赖|用(?!户)) ?)(.+)"
)
_AND = re.compile(r" and |、| ?(?:以及|(?<![温暖柔缓饱共])和(?![平谐服牛])) ?")
_ONE_THING = re.compile(r"\b(?:rock and roll|fish and chips|mac and cheese|black and white)\b")
_HAN = re.compile(f"[{HAN}]")
_LEADING = re.compile(
    r"^(?:(?:and|but|so|also|well|btw|by the way|hi|hello|hey|oh|ok|okay|actually|fyi)\b[,:]? ?"
    r"|(?:(?:big|good) news|(?:quick )?update): )",
    re.IGNORECASE,
)
_TRAILING = re.compile(r" and (?=(?:am|is|are|live|work|have|like|love|hate|prefer|use|speak)s? )")
_NOT_IN_AN_ITEM = re.compile(
    r"\b(?:not|no|never|but|except|or|only|when|for|in|on|at|with|which|though|too"
    r"|I|me|my|we|us|you|it|them|is|are|was|thanks|sucks|hurts|helps|works|makes|gives)\b"
    r"|[不但除的是让很太我你了]"
)
_QUESTION = re.compile("[?؟]")
_ORDINAL_OR_INITIAL = re.compile(r"\b(?:\d\d?|\w)\.$")
_ABOUT_THE_USER = re.compile(r"^(?:so,? )?you(r|'re| are)?\b", re.IGNORECASE)


def _is_item(part: str) -> bool:
    """A name or a short noun phrase. Anything longer may be a clause of its own."""
    words = [word for word in part.split() if word not in ARTICLES]
    plain = [word for word in words if word.islower()]
    short = len(_HAN.findall(part)) <= MAX_CHINESE_ITEM and len(plain) <= MAX_PLAIN_WORDS
    is_clause = _NOT_IN_AN_ITEM.search(part) or any(word in THIRD_PERSON for word in words[1:-1])
    return 0 < len(words) <= MAX_ITEM and short and not is_clause


def _items(text: str) -> list[str] | None:
    parts = _AND.split(text)
    return parts if all(map(_is_item, parts)) and not _ONE_THING.search(text) else None


def _clauses(sentence: Sentence) -> Iterator[str]:
    for clause in clauses_of(sentence):
        first, *others = _TRAILING.split(_LEADING.sub("", clause.strip()))
        subject = re.match(r"(?:I|[Ww]e)\b", first)
        if subject:
            yield from (first, *(f"{subject[0]} {other}" for other in others))
        elif first:
            yield _LEADING.sub("", clause.strip())


def _atoms(sentence: Sentence) -> list[str] | None:
    """None if a part of it was not understood, since that part may qualify the others."""
    atoms, lead, unclosed = [], "", False
    for clause in _clauses(sentence):
        listing = _LISTING.fullmatch(clause)
        if parse_claims(clause).whole or (
            listing and parse_claims(listing[1] + _AND.split(listing[2])[0]).whole
        ):
            if unclosed:
                return None
            items = _items(listing[2]) if listing else None
            lead = listing[1] if listing and items else ""
            atoms += [lead + item for item in items] if items else [clause]
        elif lead and (items := _items(clause)):
            # Only a final "and" shows that commas made a list: "I like tea, thanks" is none.
            unclosed = len(items) == 1 and f", and {clause}" not in sentence.written
            atoms += [lead + item for item in items]
        else:
            return None
    if unclosed:
        return None
    return [atom[0].upper() + atom[1:] if atom.split()[0].islower() else atom for atom in atoms]


def _whole_sentences(message: str) -> list[Sentence]:
    """In other languages a full stop may end none: "am 3. März"."""
    whole: list[Sentence] = []
    for sentence in sentences(normalize(message)):
        before = whole[-1].written if whole else ""
        joined = f"{before} {sentence.written}"
        may_go_on = len(joined) <= MAX_LENGTH and _ORDINAL_OR_INITIAL.search(before)
        if may_go_on and not _QUESTION.search(joined) and not parse_claims(before).claims:
            whole[-1] = Sentence(joined, joined.lower(), sentence.is_chinese)
        else:
            whole.append(sentence)
    return whole


def _is_worth_keeping(text: str) -> bool:
    if MASK in text or parse_claims(text).claims:
        return True
    return predict(text).chance(*STATEMENTS) >= WORTH_KEEPING


def facts_in(message: str) -> list[str]:
    """What a user's message states. Questions, suppositions and chatter give nothing."""
    found: list[str] = []
    for sentence in _whole_sentences(message):
        plain = is_assertion(sentence) and len(sentence.written) <= MAX_LENGTH
        if plain and (atoms := _atoms(sentence)):
            found += atoms
        elif not _QUESTION.search(sentence.written) and _is_worth_keeping(sentence.written):
            found.append(sentence.written)
    return found


def inferences_in(message: str) -> list[str]:
    """What an assistant's message says of the user: "You live in Porto"."""
    found: list[str] = []
    for sentence in sentences(normalize(message)):
        said, addressed = re.subn("^[你您]", "我", sentence.written)
        if you := _ABOUT_THE_USER.match(said):
            said = {None: "I", "r": "My"}.get(you[1], "I am") + said[you.end() :]
        # Only what has a known attribute: "You are welcome" is no fact.
        if (you or addressed) and any(c.holds or c.target for c in parse_claims(said).claims):
            found += facts_in(said)
    return found
