"""Tells a secret from a health fact or a rule that is said in the same sentence.

The fact belongs in every prompt, and the secret in none.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise

from memgov.text import heads
from memgov.text.analysis import Analysis
from memgov.text.extraction.segments import clause_spans, clauses_of, length_of, words
from memgov.text.heads import Kind, Prediction
from memgov.text.masking import sensitive_spans
from memgov.text.secrets import SECRET, Span, plain_forms

# Thresholds on the heads' probabilities.
LIKELY_FROM = 0.4
# For a part that may be read in two ways.
SURE_FROM = 0.6
# A clause beside a fact is in every prompt, so it is masked on less.
BESIDE_A_FACT_FROM = 0.2
MAX_PARTS_READ = 8
# What a number is, such as "my passport number is", takes about this many words.
LABEL_WORDS = 4
MIN_NUMBER_DIGITS = 6

_SAFETY = ("allergy", "health", "medication", "diet", "safety")
_CONFIDENTIAL = ("identity_number", "account_number", "credential")
_NUMBER = re.compile(r"[A-Za-z]{0,6}\d(?:[A-Za-z\d]|[ ./-](?=[A-Z]{0,4}\d))*+")
_DATE = re.compile(r"\d{4}[./-]\d\d?[./-]\d\d?|\d\d?[./-]\d\d?[./-]\d{4}")
# A PIN or a door code, but no dose.
_SHORT_CODE = re.compile(r"(?i)\d{4,}+(?! ?(?:[mµμu]g|mcg|ml|i\.?[ue]|ui|units?|мг|ме)\b| ?毫克)")

# These only propose where a clause starts. The heads decide what it is.
_CONJUNCTIONS = """
and but also plus btw & und aber y pero et mais e mas ma en maar ale ve ama dan tapi và nhưng och og
men és și и но а і але και और 그리고
"""
_WORDS_FOR_I = "i im i'm ive i've ich yo je j'ai eu io ik jag jeg ja я 저는 나는"
_AND = rf"(?<!\S)(?:{'|'.join(_CONJUNCTIONS.split())}) +|而且|还有|另外|但是|そして|(?<= )و"
_I = rf"(?<!\S)(?:{'|'.join(_WORDS_FOR_I.split())}) +|我(?!的)|私は|僕は"
# Chinese and Japanese often have no mark between two clauses.
_UNMARKED = r"(?:密码|密保答案|口令|暗号)是|(?<=で)(?![ぁ-ん、])"
_CLAUSE_START = re.compile(rf"(?i)(?:{_AND}|{_I})++|{_UNMARKED}")
_LEADING_CONJUNCTION = re.compile(rf"(?i)\A(?:{_AND})+")


def is_safety(prediction: Prediction, threshold: float = LIKELY_FROM) -> bool:
    return prediction.share(*_SAFETY) >= threshold


def is_rule(prediction: Prediction, threshold: float = LIKELY_FROM) -> bool:
    return max(prediction.chance(Kind.RULE), prediction.categories["rule"]) >= threshold


def is_secret(prediction: Prediction, threshold: float = LIKELY_FROM) -> bool:
    """Tell whether it gives an identity number, an account number or a credential."""
    return prediction.share(*_CONFIDENTIAL) >= threshold


def _is_fact(prediction: Prediction) -> bool:
    threshold = SURE_FROM if is_secret(prediction, BESIDE_A_FACT_FROM) else LIKELY_FROM
    return is_safety(prediction, threshold) or is_rule(prediction, threshold)


def _read_part(part: str) -> Prediction:
    return heads.predict(_LEADING_CONJUNCTION.sub("", part).strip())


def _long_numbers(text: str) -> Iterator[Span]:
    for match in _NUMBER.finditer(plain_forms(text)):
        if sum(map(str.isdigit, match[0])) >= MIN_NUMBER_DIGITS and not _DATE.fullmatch(match[0]):
            yield Span(*match.span(), "number")


def _short_codes(text: str) -> Iterator[Span]:
    return (Span(*match.span(), "number") for match in _SHORT_CODE.finditer(plain_forms(text)))


def possible_secrets(text: str, *, with_codes: bool = True) -> list[Span]:
    """Find, by shape alone, what may be the secret in a confidential text."""
    return [*sensitive_spans(text), *_long_numbers(text), *_short_codes(text if with_codes else "")]


def _numbered_parts(clause: str, *, with_codes: bool) -> Iterator[str]:
    """Yield a clause that has a number and, if it is long, each number with the words before it."""
    numbers = list(_long_numbers(clause)) or list(_short_codes(clause) if with_codes else ())
    for number in numbers:
        before = clause[max(0, number.start - 20 * LABEL_WORDS) : number.start]
        if length_of(before) > LABEL_WORDS:
            labels = (before[word.start() :] for word in words(before))
            label = next(each for each in labels if length_of(each) <= LABEL_WORDS)
            yield label + clause[number.start : number.end]
    if numbers:
        yield clause


def has_secret(prediction: Prediction) -> bool:
    """Tell whether the heads or the rules find a secret in a passage."""
    return is_secret(prediction) or any(sensitive_spans(prediction.text))


def is_confidential(analysis: Analysis, attribute: str, *, stands: bool) -> bool:
    """Tell whether a text holds a secret. One that `stands` in each prompt is read by clause."""
    text = f"{attribute}: {analysis.text}" if attribute else analysis.text
    if any(sensitive_spans(text)) or any(map(is_secret, analysis.predictions)):
        return True
    # In "I have asthma and my passport is X1234567", the whole reads as health.
    numbered = clauses_of(text) if _NUMBER.search(text) else []
    parts = [part for each in numbered for part in _numbered_parts(each, with_codes=stands)]
    parts += [text[start:end] for start, end in (_clauses(text) if stands else ())]
    others = (part for part in dict.fromkeys(parts) if part != analysis.text)
    threshold = BESIDE_A_FACT_FROM if stands else LIKELY_FROM
    return any(is_secret(_read_part(part), threshold) for part in islice(others, MAX_PARTS_READ))


def _clauses(text: str) -> list[tuple[int, int]]:
    """Cut a text at its punctuation and its conjunctions, and return the first few parts."""
    after_marks = (start for start, _ in clause_spans(text.replace("。", "，").replace("，", ",")))
    starts = {0, *after_marks, *(match.start() for match in _CLAUSE_START.finditer(text))}
    return list(pairwise([*sorted(starts), len(text)]))[:MAX_PARTS_READ]


def facts_beside_a_secret(text: str) -> Iterator[Prediction]:
    """Yield the parts of a confidential text that state a health fact or a rule."""
    clauses = _clauses(text)
    parts = [text[start:end] for start, end in clauses if len(clauses) > 1]
    if possible_secrets(text) and length_of(bare := _NUMBER.sub("", text)) > LABEL_WORDS:
        # Such a secret is masked wherever the fact starts, so also cut at each quarter.
        starts = [word.start() for word in words(bare)]
        cuts = {starts[len(starts) * quarter // 4] for quarter in (1, 2, 3)}
        parts += [side for cut in sorted(cuts) for side in (bare[:cut], bare[cut:])]
    return filter(_is_fact, map(_read_part, dict.fromkeys(filter(str.strip, parts))))


def _is_in_words(text: str, span: Span) -> bool:
    """Tell whether a span is a password with no end of its own, as a quoted one has."""
    return span.kind == SECRET and text[span.start : span.end].partition(" ")[0].isalpha()


def _is_another_statement(prediction: Prediction) -> bool:
    """Tell a sentence of its own from more words of a passphrase."""
    is_long_enough = length_of(prediction.text) >= LABEL_WORDS
    is_statement = prediction.chance(*heads.STATEMENTS) >= SURE_FROM
    return is_long_enough and is_statement and not is_secret(prediction, BESIDE_A_FACT_FROM)


def _secret_clauses(text: str, clauses: Sequence[Prediction]) -> list[bool]:
    """Tell for each clause whether it gives a secret that no rule has found."""
    whole = heads.predict(text)
    # "When I give you my password, never repeat it" only speaks of a secret.
    threshold = SURE_FROM if is_rule(whole, SURE_FROM) else BESIDE_A_FACT_FROM
    found = [is_secret(each, threshold) and not _is_fact(each) for each in clauses]
    if any(found) or is_safety(whole) or is_rule(whole):
        return found
    # Only the whole shows that it holds a secret, so any clause but a fact may be that secret.
    return [not _is_fact(each) for each in clauses]


def secrets_beside_a_fact(text: str) -> list[Span]:
    """Find what to mask in a confidential text that states a health fact or a rule.

    A secret of no known shape is masked with its clause. It goes on, as a passphrase does, until
    something else is said.
    """
    spans, clauses = possible_secrets(text), _clauses(text)
    phrases = [span for span in spans if _is_in_words(text, span)]
    if len(clauses) == 1 or (not phrases and possible_secrets(text, with_codes=False)):
        return spans
    read = [_read_part(text[start:end]) for start, end in clauses]
    secrets = [False] * len(read) if phrases else _secret_clauses(text, read)
    masked = [span for span in spans if span not in phrases or span.start >= clauses[-1][1]]
    since = None
    for (start, end), clause, gives_secret in zip(clauses, read, secrets, strict=True):
        is_in_phrase = any(span.start < start < span.end for span in phrases)
        if _is_fact(clause) or (_is_another_statement(clause) and not is_in_phrase):
            since = None
        if since is None:
            since = min((span.start for span in phrases if start <= span.start < end), default=None)
        if since is None and gives_secret and not any(start <= s.start < end for s in spans):
            since = start
        if since is not None:
            masked.append(Span(since, len(text[:end].rstrip(" ,.;，。、")), SECRET))
    # What is left of a passphrase after the last clause that was read.
    return masked + [span for span in phrases if span.start < clauses[-1][1] < span.end]
