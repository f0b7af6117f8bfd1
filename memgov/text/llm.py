"""What memgov asks. Each answer is checked, and None stands for one that makes no sense."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from rest_framework.serializers import ValidationError

from memgov.core.inputs import Text
from memgov.text.client import ask

MOST_FACTS = 100
_FACT, _SUMMARY = Text(max_length=1000), Text(max_length=4000)
_NUMBER = re.compile(r"\d+")

_RATE = (
    "Rate how long `text` is worth remembering: 0 for chatter, 0.3 if useful for days, 0.6 if"
    " useful for months, 0.9 if lasting (identity, account numbers, allergies, standing rules)."
    ' The form is {"importance": number}.'
)
_JUDGE = (
    "For each of `others`, say whether it and `text`, both about one user, cannot both be true"
    ' now. The form is {"contradicts": [true or false, one for each of the others, in order]}.'
)
_EXTRACT = (
    "List the facts in `messages` that are worth remembering about the user, each as one short"
    " sentence that stands alone, in the message's language. Leave out questions and chatter."
    ' The form is {"facts": [{"content": text, "message": its number, "inferred": false if the'
    " user said so, else true}]}."
)
_SUMMARISE = (
    "Summarise `texts` in their language. Keep every name, number, date and negation, and add"
    ' nothing. The form is {"summary": text}.'
)


def _grounded(field: Text, said: Any, source: str) -> str | None:
    """A text that is fit to store, and that holds no number which its source lacks."""
    try:
        text: str = field.run_validation(said)
    except ValidationError:
        return None
    return text if set(_NUMBER.findall(text)) <= set(_NUMBER.findall(source)) else None


def rate_importance(text: str) -> float | None:
    importance = ask(_RATE, {"text": text}).get("importance")
    if isinstance(importance, bool) or not isinstance(importance, int | float):
        return None
    return float(importance) if 0 <= importance <= 1 else None


def judge_conflicts(text: str, others: Sequence[str]) -> list[bool] | None:
    verdicts = ask(_JUDGE, {"text": text, "others": others}).get("contradicts")
    if not isinstance(verdicts, list) or len(verdicts) != len(others):
        return None
    return verdicts if all(isinstance(verdict, bool) for verdict in verdicts) else None


def extract_facts(messages: Mapping[int, Mapping[str, str]]) -> list[tuple[int, str, bool]] | None:
    """Each fact's message, its text, and whether it is inferred."""
    numbered = [{"number": number, **message} for number, message in messages.items()]
    facts = ask(_EXTRACT, {"messages": numbered}).get("facts")
    if not isinstance(facts, list) or len(facts) > MOST_FACTS:
        return None
    found = []
    for fact in facts:
        number = fact.get("message") if isinstance(fact, dict) else None
        if type(number) is not int or number not in messages:
            return None
        if not (content := _grounded(_FACT, fact.get("content"), messages[number]["content"])):
            return None
        found.append((number, content, fact.get("inferred") is not False))
    return found


def summarise(texts: Sequence[str]) -> str | None:
    return _grounded(_SUMMARY, ask(_SUMMARISE, {"texts": texts}).get("summary"), " ".join(texts))
