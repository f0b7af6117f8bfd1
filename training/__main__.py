"""Fits the heads: `python -m training`. It is seeded."""

import argparse
import os
import random
from itertools import groupby, permutations

import numpy as np

from memgov.search.embedding.local import in_parallel
from memgov.text import heads
from memgov.text.encoder import encoder
from memgov.text.extraction.segments import last_remark
from memgov.text.heads import CLAUSE_OUTPUTS, MUST_KEEP, PAIR_OUTPUTS, Kind, Postscript, Relation
from training import search
from training.examples import END, allowed, items, read, restyle, save, wording_groups
from training.forgetting import fit_mention_head, requests_to_forget
from training.network import Example, calibrate, figures_first, fit_folds, fit_whole, left_out_of
from training.words import fit_query_head, fit_word_head, with_values

SPEAKERS = ("Ana", "Tom", "Priya", "User", "Marek", "Jo", "Luis", "Mei", "Sam", "Fatima")
EPISODE_WEIGHT = 6
_PAIR = ("relation", "earlier", "later")
# When clauses are joined, the first of these kinds that one of them has is the kind of the whole.
_PRECEDENCE = ("permanent", "rule", "useful", "trivia", "question", "chatter")


def _sentence(row: dict[str, str]) -> str:
    stop = "?" if row["kind"] == "question" else "."
    return row["text"] if END.search(row["text"]) else row["text"] + stop


def varied_clauses(rows: list[dict[str, str]], folds: int) -> list[tuple[int, dict[str, str]]]:
    """Add other spellings, speakers' labels, and messages of several clauses."""
    chance, found = random.Random(0), list(enumerate(rows))
    partners: dict[tuple[str, int], list[dict[str, str]]] = {}
    for number, row in enumerate(rows):
        if row["kind"] in _PRECEDENCE[2:]:
            partners.setdefault((row["language"], number % folds), []).append(row)
    for number, row in enumerate(rows):
        if row["language"] not in ("zh", "ja") and chance.random() < 0.35:
            found.append((number, row | {"text": restyle(row["text"], chance)}))
        others = partners.get((row["language"], number % folds), [])
        if row["kind"] in _PRECEDENCE and len(others) > 3 and chance.random() < 0.4:
            parts = [row, *chance.sample(others, chance.choice((1, 1, 2)))]
            lead = min(parts, key=lambda part: _PRECEDENCE.index(part["kind"]))
            is_tied = sum(part["kind"] == lead["kind"] for part in parts) > 1
            chance.shuffle(parts)
            label = f"{chance.choice(SPEAKERS)}: " if chance.random() < 0.25 else ""
            unknown = {"attribute": "?"} | ({"category": "?"} if is_tied else {})
            found.append(
                (number, lead | unknown | {"text": label + " ".join(map(_sentence, parts))})
            )
    return found


def _inputs(text: str) -> tuple[np.ndarray, np.ndarray]:
    encoding = encoder().encode(text)
    return encoding.middle, heads.sentence_features(encoding)


def fit_clause_head(folds: int = 4) -> None:
    rows = read("clauses.tsv") + read("lookalikes.tsv") + requests_to_forget() + with_values()
    varied = varied_clauses(rows, folds)
    encoded = in_parallel(_inputs, [row["text"] for _, row in varied])
    columns = ("kind", "category", "attribute")
    labels = [(list(map(allowed, map(r.get, columns), CLAUSE_OUTPUTS)), n) for n, r in varied]
    by_token, by_sentence = (
        [Example(rows, *label) for rows, label in zip(inputs, labels, strict=True)]
        for inputs in zip(*encoded, strict=True)
    )
    fitted = [
        fit_folds(by_token, folds=folds, width=192, epochs=11, dropout=0.4),
        fit_folds(by_sentence, folds=folds, width=320, epochs=14, dropout=0.4),
    ]
    networks, logits = calibrate(fitted, by_token)
    for name, network in zip(("token", "sentence"), networks, strict=True):
        save(name, network)

    chances = heads.softmax(logits[: len(rows), : len(Kind)])
    kinds = np.array([row["kind"] for row in rows])
    print(f"{len(rows):,} clauses, cross-validated")
    for index, kind in enumerate(Kind):
        print(f"  {kind:<11} {np.mean(chances[kinds == kind].argmax(axis=1) == index):.0%} right")
    must_keep = chances[:, allowed("|".join(MUST_KEEP), Kind)].sum(axis=1)
    for threshold in (0.02, 0.04, 0.1, 0.25, 0.35, 0.5):
        shares = (
            f"{np.mean(must_keep[np.isin(kinds, group)] >= threshold):.1%} of {name}"
            for name, group in (
                ("must-keep", MUST_KEEP),
                ("useful", "useful"),
                ("trivia", "trivia"),
            )
        )
        print(f"  must-keep from {threshold}: {', '.join(shares)}")


def varied_pairs(rows: list[dict[str, str]]) -> list[tuple[int, dict[str, str]]]:
    """Add repeats the other way round, other spellings, and statements that are unrelated."""
    # Pairs with the same earlier text are one group.
    groups = {text: number for number, text in enumerate(dict.fromkeys(r["earlier"] for r in rows))}
    chance, found = random.Random(0), [(groups[row["earlier"]], row) for row in rows]
    for number, row in list(found):
        if row["relation"] == "repeat":
            found.append((number, row | {"earlier": row["later"], "later": row["earlier"]}))
        side = chance.choice(("earlier", "later"))
        found.append((number, row | {side: restyle(row[side], chance)}))
        if chance.random() < 0.1:
            texts = {"earlier": row[side], "later": restyle(row[side], chance)}
            found.append((number, {"relation": "repeat", **texts}))
    facts = [row for row in read("clauses.tsv") if row["kind"] in heads.STATEMENTS]
    for number in range(len(rows) // 2):
        first = chance.choice(facts)
        others = [
            row
            for row in chance.sample(facts, 300)
            if row["language"] == first["language"] and row["category"] != first["category"]
        ]
        if others:
            texts = {"earlier": first["text"], "later": others[0]["text"]}
            found.append((number, {"relation": "both", **texts}))
    return found


def paraphrase_pairs() -> list[tuple[int, dict[str, str]]]:
    """Pair the wordings of one fact with each other, with near misses, and with its updates."""
    chance, found = random.Random(0), []
    for number, row in enumerate(read("paraphrases.tsv")):
        same = items(row["same"])
        pairs = [("repeat", *pair) for pair in chance.sample(list(permutations(same, 2)), 10)]
        for other in items(row["others"]):
            pairs += [("both", *chance.sample([text, other], 2)) for text in chance.sample(same, 3)]
        pairs += [("update", chance.choice(same), later) for later in 2 * items(row["updates"])]
        found += [(number, dict(zip(_PAIR, pair, strict=True))) for pair in pairs]
    return found


def wording_pairs() -> list[tuple[int, dict[str, str]]]:
    """Pair the wordings of a fact with each other, and with the other facts on its topic."""
    chance, found = random.Random(0), []
    for number, _, facts in wording_groups():
        for same in facts:
            others = [text for fact in facts if fact is not same for text in fact]
            pairs = [("repeat", *pair) for pair in chance.sample(list(permutations(same, 2)), 3)]
            pairs += [("both", chance.choice(same), text) for text in chance.sample(others, 5)]
            found += [(number, dict(zip(_PAIR, pair, strict=True))) for pair in pairs]
    return found


def unrelated_changes(varied, predicted) -> list[tuple[int, dict[str, str]]]:
    """Pair an update's later text with a fairly close statement that it has nothing to do with."""
    chance, found = random.Random(0), []
    rows = [row for _, row in varied if "language" in row]
    for number, row in varied:
        if row["relation"] == "update" and chance.random() < 0.6:
            earlier, later = (predicted[row[side]] for side in ("earlier", "later"))
            others = [
                other
                for each in chance.sample(rows, 60)
                if each["language"] == row["language"]
                and (other := predicted[each["earlier"]]).category
                not in (earlier.category, later.category)
                and other.encoding.vector @ earlier.encoding.vector < 0.4
            ]
            if others:
                other = max(others, key=lambda each: each.encoding.vector @ later.encoding.vector)
                found.append((number, row | {"relation": "both", "earlier": other.text}))
    return found


def episode_pairs() -> list[tuple[int, dict[str, str]]]:
    """Pair records of what somebody did or wanted in one field. One never replaces another."""
    chance, found = random.Random(0), []
    for group, rows in groupby(read("episodes.tsv"), lambda row: int(row["group"])):
        pairs = list(permutations([row["text"] for row in rows], 2))
        # Those that begin alike are the hard ones.
        alike = [(one, other) for one, other in pairs if one[:4] == other[:4]]
        for earlier, later in dict.fromkeys([*alike, *chance.sample(pairs, len(pairs) // 3)]):
            found.append((group, {"relation": "both", "earlier": earlier, "later": later}))
    return found


def fit_change_head(varied, predicted) -> None:
    """Learn what the later text of an update has that other statements lack: words of change."""
    labels = {row[side]: (n, False) for n, row in varied for side in ("earlier", "later")}
    labels |= {row["later"]: (n, True) for n, row in varied if row["relation"] == "update"}
    examples = [
        Example(predicted[text].encoding.middle, [np.array([not is_change, is_change])], number)
        for text, (number, is_change) in labels.items()
    ]
    # An episode is in the past tense too. There are few, so each counts several times.
    examples += EPISODE_WEIGHT * [
        Example(
            predicted[row["text"]].encoding.middle, [np.array([True, False])], int(row["group"])
        )
        for row in read("episodes.tsv")
        if row["text"] in predicted
    ]
    [network], _ = calibrate(
        [fit_folds(examples, folds=3, width=32, epochs=6, dropout=0.4)], examples
    )
    save("change", network)


def fit_pair_head() -> None:
    rows = read("pairs.tsv")
    varied = varied_pairs(rows)
    grouped = [*episode_pairs(), *paraphrase_pairs(), *wording_pairs()]
    texts = list({r[side]: None for _, r in (*varied, *grouped) for side in ("earlier", "later")})
    predicted = dict(zip(texts, in_parallel(heads.predict, texts), strict=True))
    fit_change_head(varied, predicted)
    varied += [*unrelated_changes(varied, predicted), *grouped]
    examples, by_token = [], []
    for number, row in varied:
        earlier, later = predicted[row["earlier"]], predicted[row["later"]]
        label = [allowed(row["relation"], *PAIR_OUTPUTS)], number
        examples.append(Example(heads.pair_features(earlier, later)[None], *label))
        tokens = heads.alignment_features(earlier.encoding, later.encoding)
        by_token.append(Example(tokens.astype(np.float16), *label))
    del predicted
    size = examples[0].rows.shape[1]
    is_vector = np.arange(size) >= size - heads.PAIR_VECTOR_FEATURES
    whole = {"dropout": np.where(is_vector, 0.4, 0.05), "emphasis": np.where(is_vector, 0.3, 2)}
    aligned = figures_first(by_token, heads.ALIGNMENT_FIGURES)
    fitted = [
        fit_whole(examples, width=96, epochs=5, **whole),
        fit_whole(by_token, width=320, epochs=4, **aligned),
    ]
    networks, logits = calibrate(fitted, left_out_of(examples))
    for name, network in zip(("pair", "alignment"), networks, strict=True):
        save(name, network)

    left_out = left_out_of(examples[: len(rows)])
    chances = heads.softmax(logits[: len(left_out)])
    relations = np.array([list(Relation)[each.allowed[0].argmax()] for each in left_out])
    print(f"{len(left_out):,} pairs that were left out, before the veto")
    for index, relation in enumerate((Relation.REPEAT, Relation.UPDATE)):
        for threshold in (0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 0.98):
            shares = (
                f"{np.mean(chances[relations == each, index] >= threshold):.1%} of {each}"
                for each in Relation
            )
            print(f"  {relation} from {threshold}: {', '.join(shares)}")


def fit_special_head(folds: int = 4) -> None:
    """Learn which texts touch a special category of personal data, such as health or religion."""
    chance, clauses = random.Random(0), read("clauses.tsv")
    health = [row for row in clauses if row["category"] in ("allergy", "health", "medication")]
    # The other categories have some examples of faith, origin and the like, with no label for it.
    plain = ("taste", "work", "home", "pet", "possession", "skill", "task", "momentary", "event")
    others = [row for row in clauses if row["category"] in plain or row["kind"] == "chatter"]
    labels = {row["text"]: False for row in chance.sample(others, 1200)}
    labels |= {row["text"]: True for row in chance.sample(health, 200)}
    labels |= {row["text"]: row["category"] != heads.NONE for row in read("special.tsv")}
    examples = [
        Example(features, [np.array([not is_special, is_special])], number)
        for number, ((_, features), is_special) in enumerate(
            zip(in_parallel(_inputs, list(labels)), labels.values(), strict=True)
        )
    ]
    fitted = fit_folds(examples, folds=folds, width=32, epochs=20, dropout=0.3)
    [network], logits = calibrate([fitted], examples)
    save("special", network)
    chances, truth = heads.softmax(logits)[:, 1], np.array(list(labels.values()))
    for threshold in (0.2, 0.3, 0.5):
        special, rest = (np.mean(chances[part] >= threshold) for part in (truth, ~truth))
        print(f"  special from {threshold}: {special:.1%} of special, {rest:.1%} of others")


def fit_postscript_head() -> None:
    """Learn which last words of a message mark the text before them as quoted."""
    chance = random.Random(0)
    labels = {row["text"]: row["points"] for row in read("postscripts.tsv")}
    others = [row["text"] for row in read("clauses.tsv") if row["kind"] in _PRECEDENCE]
    # Their last clauses too, such as "please".
    others = [*chance.sample(others, 3000), *map(last_remark, chance.sample(others, 4000))]
    labels = dict.fromkeys(others, Postscript.NO) | labels
    varied = [
        (number, each, label)
        for number, (text, label) in enumerate(labels.items())
        for each in ([text] if label == Postscript.NO else [text, restyle(text, chance)])
    ]
    examples = [
        Example(rows, [allowed(label, Postscript)], number)
        for (number, _, label), (rows, _) in zip(
            varied, in_parallel(_inputs, [text for _, text, _ in varied]), strict=True
        )
    ]
    fitted = fit_folds(examples, folds=4, width=32, epochs=12, dropout=0.4)
    [network], logits = calibrate([fitted], examples)
    save("postscript", network)
    chances, truth = 1 - heads.softmax(logits)[:, 0], np.array([label for *_, label in varied])
    for threshold in (0.5, 0.7, 0.9):
        shares = (f"{np.mean(chances[truth == p] >= threshold):.1%} of {p}" for p in Postscript)
        print(f"  postscript from {threshold}: {', '.join(shares)}")


def fit_search() -> None:
    requests = read("requests.tsv")
    texts = [(row["language"], row["text"]) for row in read("clauses.tsv")]
    texts += [
        (row["language"], row[side]) for row in requests[::2] for side in ("request", "memory")
    ]
    english, foreign = (
        [t for code, t in texts if (code == "en") == is_en] for is_en in (True, False)
    )
    search.fit_projection(english, foreign)
    search.fit_requests(requests)


# In this order: the pair head reads the clause head's predictions.
STEPS = {
    "clause": fit_clause_head,
    "pair": fit_pair_head,
    "word": fit_word_head,
    "query": fit_query_head,
    "mention": fit_mention_head,
    "postscript": fit_postscript_head,
    "special": fit_special_head,
    "search": fit_search,
}

if __name__ == "__main__":
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "memgov.settings")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=STEPS, help="default: all")
    chosen = parser.parse_args().part

    for name, step in STEPS.items():
        if chosen in (None, name):
            step()
