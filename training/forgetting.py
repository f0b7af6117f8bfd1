"""Fits the mention head, which tells whether a request to forget names a memory."""

import random
import re
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from memgov.search.embedding.local import in_parallel
from memgov.text import heads
from memgov.text.encoder import encoder
from training.examples import END, items, read, save, wording_groups
from training.network import Example, calibrate, figures_first, fit_whole, left_out_of
from training.words import secret_writers

REQUESTS_FOR_A_FACT = 6
RESTATED_FACTS = 900
# In these languages a statement keeps its form after "forget that", or nearly so.
AS_CLAUSES = ("en", "es", "fr", "it", "pt", "ru", "zh", "de")

# A group for cross-validation, a request, a memory, and whether the request names it.
Case = tuple[int, str, str, bool]


def _by_language():
    """Return the rows of `forgetting.tsv`, by language and role."""
    rows = defaultdict(lambda: defaultdict(list))
    for row in read("forgetting.tsv"):
        rows[row["language"]][row["role"]].append(row)
    return rows


def _request(rows, role: str, text: str, chance: random.Random) -> str:
    request = chance.choice(rows[role])["text"].format(text)
    if chance.random() < 0.15 and not END.search(request):
        request += chance.choice((", ", " ")) + chance.choice(rows["reason"])["text"]
    return request


def requests_to_forget() -> list[dict[str, str]]:
    """Return requests as examples for the clause head. Some restate a fact that it knows."""
    chance, by_language = random.Random(0), _by_language()
    found = [(row["language"], items(row["requests"])[-1]) for row in read("mentions.tsv")[::2]]
    facts = [
        (row["language"], END.sub("", row["text"]))
        for row in read("clauses.tsv")
        if row["kind"] in ("permanent", "useful") and by_language[row["language"]]["that"]
    ]
    for language, fact in chance.sample(facts, RESTATED_FACTS):
        text = fact if fact.startswith("I") else fact[0].lower() + fact[1:]
        found.append((language, _request(by_language[language], "that", text, chance)))
    labels = {"kind": "forget", "category": heads.NONE, "attribute": heads.NONE}
    return [{"language": language, "text": text, **labels} for language, text in found]


def own_cases(rows, chance: random.Random) -> Iterator[Case]:
    """Set each fact against its language's others. Those nearby in the file are the hard ones."""
    facts = rows["fact"]
    for number, fact in enumerate(facts):
        nearby = facts[max(0, number - 4) : number + 5]
        for role, column in REQUESTS_FOR_A_FACT * (("that", "clause"), ("about", "topic")):
            if fact[column] != heads.NONE:
                request = _request(rows, role, chance.choice(fact[column].split("|")), chance)
                for other in (fact, *chance.sample(nearby, 4), chance.choice(facts)):
                    yield number // 3, request, other["text"], other[column] == fact[column]
                # Nor may it delete another fact with this one, or what is only set aside.
                if rows["joins"] and chance.random() < 0.4:
                    texts = chance.sample([fact["text"], chance.choice(facts)["text"]], 2)
                    both = chance.choice(rows["joins"])["text"].format(*texts)
                    yield number // 3, request, both, texts[0] == texts[1]
                if rows["briefly"] and chance.random() < 0.3:
                    briefly = chance.choice(rows["briefly"])["text"].format(END.sub("", request))
                    yield number // 3, briefly, fact["text"], False


def written_cases(chance: random.Random) -> Iterator[Case]:
    """Set each request against its own memories, and against those of other requests."""
    rows = read("mentions.tsv")
    texts = [items(row["named"])[0] for row in rows]
    categories = [each.category for each in in_parallel(heads.predict, texts)]
    for number, row in enumerate(rows):
        # Otherwise the head would learn which memories people tend to want forgotten.
        unrelated = [
            items(each["named"])
            for each, category in zip(rows, categories, strict=True)
            if each["language"] == row["language"] and category != categories[number]
        ]
        for request in items(row["requests"]):
            yield from ((number, request, memory, True) for memory in 2 * items(row["named"]))
            others = [*items(row["others"]), *map(chance.choice, chance.sample(unrelated, 3))]
            yield from ((number, request, memory, False) for memory in others)


def borrowed_cases(by_language, chance: random.Random) -> Iterator[Case]:
    """Ask to forget one text of a pair that is no repeat. It names itself, and not the other."""
    for number, row in enumerate(read("pairs.tsv")):
        if row["language"] in AS_CLAUSES and row["relation"] != "repeat":
            asked, other = chance.sample([row["earlier"], row["later"]], 2)
            request = _request(by_language[row["language"]], "that", END.sub("", asked), chance)
            yield number, request, asked, True
            yield number, request, other, False


def reworded_cases(by_language, chance: random.Random) -> Iterator[Case]:
    """Ask to forget a fact in other words, among the other facts on its topic."""
    for number, language, facts in wording_groups():
        for same in facts * (language in AS_CLAUSES):
            # The last wording often has a filler, which does not fit after "forget that".
            asked = chance.choice(same[:-1])
            request = _request(by_language[language], "that", END.sub("", asked), chance)
            yield number, request, chance.choice([text for text in same if text != asked]), True
            others = [text for fact in facts if fact is not same for text in fact]
            yield from ((number, request, text, False) for text in chance.sample(others, 2))


def keyword_cases(by_language, chance: random.Random) -> Iterator[Case]:
    """Ask to forget "the thing about" a fact's rarest word, among others of its category."""
    similar = defaultdict(list)
    for row in read("clauses.tsv"):
        if row["kind"] in ("permanent", "useful") and by_language[row["language"]]["keyword"]:
            similar[row["language"], row["category"]].append(row["text"])
    for number, ((language, _), texts) in enumerate(similar.items()):
        for text in chance.sample(texts, min(len(texts), 25)):
            word = max(re.findall(r"\w+", text.lower()), key=encoder().surprisal)
            request = _request(by_language[language], "keyword", word, chance)
            yield number, request, text, True
            if word[:5] not in (other := chance.choice(texts)).lower():
                yield number, request, other, False


def name_cases(by_language, chance: random.Random) -> Iterator[Case]:
    """Ask to forget a number or a password by its name, among others of other kinds."""
    for writer in secret_writers(chance)[0]:
        names = [(number, row) for number, row in writer.own if row["role"] == "name"]
        for number, row in names * bool(by_language[names[0][1]["language"]]["about"]):
            request = _request(by_language[row["language"]], "about", row["text"], chance)
            for _, other in ((number, row), chance.choice(names)):
                if other is row or not {*other["kind"].split("|")} & {*row["kind"].split("|")}:
                    frame = writer.frames["gives"][0].replace("{name}", other["text"])
                    yield number, request, frame.format(writer.value(other["kind"])), other is row
            if (owners := by_language[row["language"]]["owner"]) and row["text"].startswith("my "):
                name = chance.choice(owners)["text"].format(row["text"].removeprefix("my "))
                yield number, request, f"{name} is {writer.value(row['kind'])}", False


def fit_mention_head() -> None:
    chance, by_language = random.Random(0), _by_language()
    cases = [case for rows in by_language.values() for case in own_cases(rows, chance)]
    cases += written_cases(chance)
    for more in (borrowed_cases, reworded_cases, keyword_cases, name_cases):
        cases += more(by_language, chance)
    texts = list({text: None for _, *pair, _ in cases for text in pair})
    encoded = dict(zip(texts, in_parallel(heads.encode_plainly, texts), strict=True))
    fitted = []
    for features, figures in (
        (heads.alignment_features, heads.ALIGNMENT_FIGURES),
        (heads.topic_features, heads.TOPIC_FIGURES),
    ):
        examples = [
            Example(
                features(encoded[memory], encoded[request]).astype(np.float16),
                [np.array([not is_named, is_named])],
                number,
            )
            for number, request, memory, is_named in cases
        ]
        fitted.append(fit_whole(examples, width=160, epochs=4, **figures_first(examples, figures)))
    networks, logits = calibrate(fitted, left_out := left_out_of(examples))
    for name, network in zip(("mention", "topic"), networks, strict=True):
        save(name, network)

    chances = heads.softmax(logits)[:, 1]
    named = np.array([example.allowed[0][1] for example in left_out])
    print(f"{len(left_out):,} requests that were left out, with their facts")
    for threshold in (0.2, 0.5, 0.8, 0.9, 0.95):
        right, wrong = (np.mean(chances[part] >= threshold) for part in (named, ~named))
        print(f"  named from {threshold}: {right:.1%} of the named, {wrong:.1%} of the others")
