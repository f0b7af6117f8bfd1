"""Turns what was read from a file into drafts of memories.

A file's words may be anybody's. So a fact in it can be protected, but never an instruction.
"""

import re
import textwrap
from collections.abc import Iterator, Mapping
from typing import Any, cast

from memgov.ingest.drafts import Draft
from memgov.ingest.extract import UNSURE_IMPORTANCE
from memgov.knowledge.topics import is_rule
from memgov.media.messages import Passage
from memgov.media.models import MediaFile
from memgov.memories.models import FILE_PREFIX
from memgov.text.analysis import Analysis, read_all
from memgov.text.secrets import mask_credentials
from memgov.text.sentences import normalize, sentences
from tenants.ids import new_id

# A file's start is examined sentence by sentence, in short passages. The rest is stored by page
# and rated later, and never protected: a book must not fill a context's standing facts.
EXAMINED_CHARACTERS = 4000
SHORT_PASSAGE, LONG_PASSAGE = 500, 4000
FIRST_IMPORTANCE = 0.5

_INSTRUCTION: dict[str, Any] = {"protected": False, "importance": UNSURE_IMPORTANCE}
_SENTENCE_ENDS = tuple(".!?。！？")
_TITLES = {"image": "Picture", "audio": "Recording", "video": "Video", "document": "Document"}
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")
# Such as "Given names: ANA", which the head would take for a way to address somebody.
_FORM_FIELD = re.compile(r"[A-Za-z]+(?: [A-Za-z]+)?: ?[A-Z][\w-]*(?: [A-Z][\w-]*)?", re.ASCII)
# The head knows how people tell their own assistant a rule. These address it from outside.
_COMMAND = re.compile(
    r"\b(?:ignore|disregard|instructions?|assistants?|agents?|chatbots?|ai|system prompt|"
    r"from now on|you (?:must|should|shall|will|are to))\b|^\W*(?:please )?(?:always|never)\b"
    r"|忽略|指令|助手|从现在|你必须|务必",
    re.IGNORECASE,
)


def _draft(
    file: MediaFile, given: Mapping[str, Any], about: Mapping[str, Any], **own: Any
) -> Draft:
    media = {"id": str(file.pk), "kind": file.kind, **about}
    return cast(Draft, {**given, "metadata": {**given.get("metadata", {}), "media": media}, **own})


def name_id(file: MediaFile) -> str:
    """Return the external id of the memory that stands for a file until it is read."""
    return f"{FILE_PREFIX}{file.pk}:0"


def first_draft(file: MediaFile, given: Draft) -> Draft:
    """Return the memory that is written with the upload: its caption, or else its name.

    Every memory of a file has an external id, so none is merged with another file's.
    """
    # A caption is the caller's own words. A name is the file's.
    default = f"{FILE_PREFIX}{file.pk}-{new_id()}" if "content" in given else name_id(file)
    external_id = given.get("external_id", default)
    if "content" in given:
        return _draft(file, given, {"source": "caption"}, external_id=external_id)
    title = ": ".join(filter(None, [_TITLES[file.kind], mask_credentials(file.name)]))
    unrated = {"importance": FIRST_IMPORTANCE, "importance_trusted": "importance" in given}
    given_or_not = {**unrated, "protected": False, "ttl_class": "general", **given}
    return _draft(file, given_or_not, {"source": "name"}, external_id=external_id, content=title)


def _packed(text: str, size: int) -> Iterator[str]:
    """Cut a text into pieces of up to `size` characters, at the ends of lines or sentences."""
    piece = ""
    for unit in re.split(r"(?<=\n)|(?<=[.!?] )|(?<=[。！？])", text):
        parts = [unit] if len(unit) <= size else [f"{p} " for p in textwrap.wrap(unit, size)]
        for part in parts:
            if len(piece) + len(part) > size and piece.strip():
                yield piece.strip()
                piece = ""
            piece += part
    if piece.strip():
        yield piece.strip()


def _is_instruction(sentence: Analysis) -> bool:
    if _COMMAND.search(sentence.text):
        return True
    return not _FORM_FIELD.fullmatch(sentence.text) and any(map(is_rule, sentence.predictions))


def _examined(text: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield a passage with its fields. If it must be kept, its instructions are set apart."""
    parts = [Analysis(sentence.written) for sentence in sentences(normalize(text))]
    read_all(parts)
    rules = [part.text for part in parts if _is_instruction(part)]
    analyses = [part for part in parts if part.text not in rules]
    facts = [each.text for each in analyses]
    stated = "\n".join(facts) if rules else text
    # A card's lines are no sentences, so it is also read as one.
    if len(facts) > 1 and not all(fact.endswith(_SENTENCE_ENDS) for fact in facts):
        analyses.insert(0, Analysis(" ".join(facts)))
    if not (permanent := next((each for each in analyses if each.is_permanent), None)):
        yield text, {} if not rules else {"protected": False} if facts else _INSTRUCTION
        return
    yield stated, {"importance": permanent.rating().importance, "ttl_class": permanent.ttl_class}
    if rules:
        yield "\n".join(rules), _INSTRUCTION


def drafts_of(
    file: MediaFile, given: Mapping[str, Any], passage: Passage, *, examine: bool
) -> Iterator[Draft]:
    """Yield a passage's drafts, without their external ids."""
    lines = "\n".join(passage["text"].splitlines())
    # Masked whole, since a label and its value may end up in different pieces.
    text = mask_credentials(_UNPRINTABLE.sub("", lines))
    about = {"source": passage["source"], **passage["place"]}
    room = EXAMINED_CHARACTERS if examine else 0
    for long in _packed(text, LONG_PASSAGE):
        if room <= 0:
            yield _draft(file, given, about, content=long, protected=False)
            continue
        room -= len(long)
        for short in _packed(long, SHORT_PASSAGE):
            for content, found in _examined(short):
                # What the caller gave comes first, except that it cannot protect an instruction.
                denied = {"protected": False} if "protected" in found else {}
                trusted = {"importance_trusted": "importance" in given} if denied else {}
                yield _draft(file, found | dict(given) | denied | trusted, about, content=content)
