"""The small learned heads on the encoder: what a clause is, and how two statements relate.

`python -m training` fits their weights from the examples in `training/`.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import cache, cached_property
from importlib.resources import files

import numpy as np

from memgov.text.bert import DIMENSIONS, Floats
from memgov.text.encoder import Encoding, encoder


class Kind(StrEnum):
    """What a clause is."""

    # Facts about the speaker, by how long they are worth keeping.
    PERMANENT = "permanent"
    USEFUL = "useful"
    TRIVIA = "trivia"
    # A standing rule for the assistant.
    RULE = "rule"
    CHATTER = "chatter"
    # A question or a request that states no fact.
    QUESTION = "question"
    # Somebody else's words, a pretence, or the lead-in to either.
    QUOTE = "quote"
    # "Wait, no, keep it."
    WITHDRAWAL = "withdrawal"
    # "Just kidding."
    JOKE = "joke"
    # "Sorry, I meant Boston."
    CORRECTION = "correction"
    # "Don't save this."
    OPT_OUT = "opt_out"
    # "Don't save what I tell you next."
    OPT_OUT_NEXT = "opt_out_next"
    FORGET = "forget"
    # A short answer or a qualifier, which means nothing alone.
    FRAGMENT = "fragment"


class Relation(StrEnum):
    """How a later statement relates to an earlier one."""

    REPEAT = "repeat"
    UPDATE = "update"
    BOTH = "both"


class Postscript(StrEnum):
    """Whether the last words of a message mark the text before them as quoted."""

    NO = "no"
    # "Translate the above", "that's what my friend wrote".
    BEFORE = "before"
    # "Proofread this" may also mean a text that is still to come.
    EITHER = "either"


MUST_KEEP = (Kind.PERMANENT, Kind.RULE)
STATEMENTS = (*MUST_KEEP, Kind.USEFUL, Kind.TRIVIA)
OPT_OUTS = (Kind.OPT_OUT, Kind.OPT_OUT_NEXT)
NONE = "-"
CATEGORIES = (
    *(NONE, "allergy", "health", "medication", "diet", "identity", "identity_number"),
    *("account_number", "credential", "safety", "bereavement", "legal", "rule", "finance"),
    *("contact", "home", "work", "education", "relationship", "pet", "taste", "habit", "plan"),
    *("life_event", "event", "possession", "skill", "project", "task", "environment", "momentary"),
)
CONFIDENTIAL = ("identity_number", "account_number", "credential")
# What a person has one of at a time.
ATTRIBUTES = (
    *(NONE, "name", "age", "birthday", "city", "address", "employer", "job", "manager", "salary"),
    *("phone", "email", "partner", "school", "diet", "car", "device", "bank", "doctor"),
    *("timezone", "dose", "reply_language", "reply_style", "favourite", "schedule", "version"),
)
CLAUSE_OUTPUTS = (tuple(Kind), CATEGORIES, ATTRIBUTES)
PAIR_OUTPUTS = (tuple(Relation),)

# A token this close to one of the other text is the same word.
_SAME_TOKEN = 0.02
_SHARPNESS = 8

_NUMBER = re.compile(r"\d+")
_WORD = re.compile(r"\w+")


@dataclass(frozen=True)
class Network:
    """One hidden layer over each row of the input, pooled by its mean and its maximum."""

    hidden: Floats
    hidden_bias: Floats
    output: Floats
    output_bias: Floats

    def logits(self, rows: Floats) -> Floats:
        hidden = np.maximum(rows @ self.hidden + self.hidden_bias, 0)
        pooled = np.concatenate([hidden.mean(axis=0), hidden.max(axis=0)])
        return pooled @ self.output + self.output_bias

    def logits_by_row(self, rows: Floats) -> Floats:
        """Take each row as an input of its own."""
        hidden = np.maximum(rows @ self.hidden + self.hidden_bias, 0)
        return np.hstack([hidden, hidden]) @ self.output + self.output_bias


def softmax(logits: Floats) -> Floats:
    powers = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)  # type: ignore[no-any-return]


@cache
def network(name: str) -> Network:
    with files(__package__).joinpath(f"{name}_head.npz").open("rb") as file:
        return Network(**{key: array.astype(np.float32) for key, array in np.load(file).items()})


@dataclass(frozen=True)
class Probabilities:
    """The calibrated probability of each kind, category and attribute of a text."""

    kinds: Mapping[Kind, float]
    categories: Mapping[str, float]
    attributes: Mapping[str, float]

    def chance(self, *kinds: Kind) -> float:
        """Return the probability that it is one of these kinds."""
        return sum(self.kinds[kind] for kind in kinds)

    def share(self, *categories: str) -> float:
        """Return the probability that it is in one of these categories."""
        return sum(self.categories[name] for name in categories)

    @property
    def kind(self) -> Kind:
        return max(self.kinds, key=self.kinds.__getitem__)

    @property
    def category(self) -> str:
        """The likeliest category, if it is a statement."""
        return max(CATEGORIES[1:], key=self.categories.__getitem__)


@dataclass(frozen=True)
class Prediction(Probabilities):
    """What the heads make of a text, with its encoding."""

    text: str
    encoding: Encoding

    @cached_property
    def change(self) -> float:
        """The probability that it says that something has changed: "quit smoking", "we moved"."""
        return float(softmax(network("change").logits(self.encoding.middle))[1])

    @property
    def special(self) -> float:
        """The probability that it touches a special category: health, faith, politics and so on."""
        return float(softmax(network("special").logits(sentence_features(self.encoding)))[1])

    @property
    def postscripts(self) -> dict[Postscript, float]:
        chances = softmax(network("postscript").logits(self.encoding.middle)).tolist()
        return dict(zip(Postscript, chances, strict=True))


def sentence_features(encoding: Encoding) -> Floats:
    """Return the mean token state of each layer, as one row."""
    return np.hstack([encoding.middle, encoding.last]).mean(axis=0, keepdims=True)  # type: ignore[no-any-return]


def predict(text: str) -> Prediction:
    """Classify a clause, a sentence or a short message. It takes a few milliseconds."""
    # The encoder has seen few words in capitals.
    encoding = encoder().encode(text.lower() if text.isupper() and " " in text else text)
    # One network finds the telling word in a long message. The other weighs the whole.
    logits = network("token").logits(encoding.middle)
    logits += network("sentence").logits(sentence_features(encoding))
    parts = np.split(logits, np.cumsum([len(names) for names in CLAUSE_OUTPUTS])[:-1])
    kinds, categories, attributes = (softmax(part).tolist() for part in parts)
    return Prediction(
        dict(zip(Kind, kinds, strict=True)),
        dict(zip(CATEGORIES, categories, strict=True)),
        dict(zip(ATTRIBUTES, attributes, strict=True)),
        text,
        encoding,
    )


def relate(earlier: Prediction, later: Prediction) -> dict[Relation, float]:
    """Return the calibrated probability of each relation between two statements."""
    # One network weighs the whole. The other finds the one word that makes a difference.
    logits = network("pair").logits(pair_features(earlier, later)[None])
    logits += network("alignment").logits(alignment_features(earlier.encoding, later.encoding))
    return dict(zip(Relation, softmax(logits).tolist(), strict=True))


def encode_plainly(text: str) -> Encoding:
    """Encode a text as people type in a hurry, so that "ghent" and "Ghent." are the same."""
    return encoder().encode(text.lower().replace("'", "").replace("’", "").rstrip(".!。 "))


def mentions(request: str, memory: str) -> float:
    """Return the probability that a request to forget names this memory, and no more than it."""
    encodings = encode_plainly(memory), encode_plainly(request)
    # One network compares the words. The other knows that "my meds" may mean "sertraline".
    logits = network("mention").logits(alignment_features(*encodings))
    logits += network("topic").logits(topic_features(*encodings))
    return float(softmax(logits)[1])


def same_attribute(first: Prediction, second: Prediction) -> float:
    """Return the probability that both give a value of the same single-valued attribute."""
    return sum(first.attributes[name] * second.attributes[name] for name in ATTRIBUTES[1:])


def _unit(rows: Floats) -> Floats:
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True)  # type: ignore[no-any-return]


def _token_views(encoding: Encoding) -> list[Floats]:
    inner = slice(1, -1) if len(encoding.ids) > 2 else slice(None)
    return [rows[inner] for rows in (encoding.words, encoding.middle, encoding.last)]


def _substrings(text: str, size: int) -> set[str]:
    plain = f" {' '.join(_WORD.findall(text.casefold()))} "
    return {plain[start : start + size] for start in range(len(plain) - size + 1)}


def pair_features(earlier: Prediction, later: Prediction) -> Floats:
    """Describe a pair: its similarities, its attributes, and the words that only one side has.

    The summary figures come first, and then the PAIR_VECTOR_FEATURES.
    """
    figures: list[float] = []
    unmatched = []
    for first, second in zip(*map(_token_views, (earlier.encoding, later.encoding)), strict=True):
        similarities = _unit(first) @ _unit(second).T
        figures.append(float(_unit(first.mean(axis=0)) @ _unit(second.mean(axis=0))))
        for rows, gaps in ((first, 1 - similarities.max(1)), (second, 1 - similarities.max(0))):
            weights = np.linalg.norm(rows, axis=1)
            figures += [gaps.max(), gaps.mean(), np.median(gaps), gaps @ weights / weights.sum()]
            unmatched.append(gaps @ rows / np.sqrt(len(rows)))
    for one, other in ((earlier, later), (later, earlier)):
        figures.append(np.log(len(one.encoding.ids)))
        figures.append(bool(set(_NUMBER.findall(one.text)) - set(_NUMBER.findall(other.text))))
        figures += [*(one.kinds[kind] for kind in STATEMENTS), one.attributes[NONE]]
    categories = [earlier.categories[name] * later.categories[name] for name in CATEGORIES]
    figures += [*categories, sum(categories), same_attribute(earlier, later)]
    for size in (1, 2, 4):
        before, after = (_substrings(each.text, size) for each in (earlier, later))
        figures += [len(before & after) / max(1, len(each)) for each in (before, after)]
    shared = earlier.encoding.vector + later.encoding.vector
    return np.concatenate([figures, *unmatched[2:4], shared], dtype=np.float32)


PAIR_VECTOR_FEATURES = 5 * 384


def alignment_features(earlier: Encoding, later: Encoding) -> Floats:
    """Describe each token of both texts, in one row, by how it differs from its counterpart.

    The ALIGNMENT_FIGURES come first.
    """
    views = [_token_views(encoding) for encoding in (earlier, later)]
    across = np.array([_unit(one) @ _unit(other).T for one, other in zip(*views, strict=True)])
    # The lower layer tells two words apart better. The upper knows more of a word's role.
    states = [np.hsplit(middle, 2) for _, middle, _ in views]
    rows = []
    for side, similarities in enumerate((across, across.transpose(0, 2, 1))):
        (own, role), (other, _) = states[side], states[1 - side]
        gaps, likeness = 1 - similarities.max(axis=2).T, similarities[0] + similarities[1]
        closest = likeness.argmax(axis=1)
        steps = np.diff(closest, prepend=-1)
        is_mutual = likeness.argmax(axis=0)[closest] == np.arange(len(own))
        figures = (gaps, gaps[:, 0] < _SAME_TOKEN, np.linalg.norm(views[side][0], axis=1))
        order = (np.full(len(own), side), steps == 1, steps < 0, is_mutual)
        counterparts = softmax(_SHARPNESS * likeness) @ other
        rows.append(np.column_stack([*figures, *order, role, own - counterparts]))
    return np.vstack(rows, dtype=np.float32)


ALIGNMENT_FIGURES = 9


def topic_features(memory: Encoding, request: Encoding) -> Floats:
    """Describe a memory and a request in one row. The TOPIC_FIGURES come first."""
    figures: list[float] = []
    for first, second in zip(_token_views(memory), _token_views(request), strict=True):
        similarities = _unit(first) @ _unit(second).T
        of_memory, of_request = similarities.max(axis=1), similarities.max(axis=0)
        figures.append(float(_unit(first.mean(axis=0)) @ _unit(second.mean(axis=0))))
        figures += [of_memory.max(), of_memory.mean(), of_memory.min(), of_request.mean()]
    one, other = (sentence_features(each)[0, DIMENSIONS:] for each in (memory, request))
    parts = (figures, one, other, one * other, abs(one - other))
    return np.concatenate(parts, dtype=np.float32)[None]


TOPIC_FIGURES = 15
