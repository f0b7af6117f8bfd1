"""Fits the word and query heads, on texts that are put together from `secrets.tsv`."""

import random
import re
import string
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from memgov.search.embedding.local import in_parallel
from memgov.text import heads
from memgov.text.confidential import (
    ASKED,
    PASSWORDS,
    WORD_OUTPUTS,
    Role,
    query_features,
    word_features,
)
from memgov.text.encoder import encoder
from memgov.text.sentences import normalize
from training.examples import END, allowed, read, restyle, save
from training.network import Example, calibrate, fit_whole, left_out_of

TEXTS = 21_000
PLAIN_TEXTS = 3000
# Most words are neither secrets nor labels, and this share of those without digits will do.
PLAIN_WORDS = 0.4
# How often a secret keeps the value that its row gives.
OWN_VALUES = 0.7
# In a shape, # is a digit and A a letter.
SHAPES = {
    "number": "A#######|#########|AA#######|###-##-####|########A|A#######A|###########|AAAAA####A"
    "|#### #### ####|######-#######|###.###.###-##|# ## ## ## ### ### ##|##################|#######"
    "|###-###-### ##|######-####|#AA#-AA#-AA##|AA ## ## ## A|A####-#####-#####|### ### ####|######",
    "account": "########|##########|AA## #### #### #### ####|AA##AAAA##########|##-##-## ######",
    "card": "#### #### #### ####|################|####-####-####-####",
    "code": "####|####|####|######|#####|##A##|####*|##-##-##|A####",
    "phone": "###-###-####|+## #### ######|0#### ######|###########|0# ## ## ## ##|### ####"
    "|(##) #####-####|0##-####-####|#########|0### #######|+# ### ### ## ##|##########",
    "other": "AA###|##A|###|#####|A##.#|AAAAAA|AA-######|##########|#AAA#######AA#|AA# #AA"
    "|####|202#-0#-1#|1#.0#.202#|AAA|#A###AA##########|AA#########AA|AA####|#####",
}
NAME_ENDINGS = "ski czuk son ez ova berg ini escu oglu ley mann y o"
DIGITS = {
    "en": "oh one two three four five six seven eight nine",
    "de": "null eins zwei drei vier fünf sechs sieben acht neun",
}
_SHAPE_OF = {"account": "account", "card": "card", "pin": "code", "door": "code"}
_WORD = re.compile(r"[一-龥]{2,3}|[ァ-ー]{2,8}|[가-힣]{2,4}|(?<!\w)[^\W\d\u3040-\u9fff]{4,}(?!\w)")

# A piece of a text, with its role and its kind.
Piece = tuple[str, str, str]


class Writer:
    """Puts texts of one language together."""

    def __init__(self, rows, facts: list[str], chance: random.Random) -> None:
        self.chance, self.facts = chance, facts
        self.words = _WORD.findall(" ".join(facts))
        self.frames, self.own = defaultdict(list), []
        for number, row in rows:
            if row["kind"] == "*":
                self.frames[row["role"]].append(row["text"])
            else:
                self.own.append((number, row))

    def shaped(self, name: str) -> str:
        pick = self.chance.choice
        symbols = {"#": string.digits, "A": string.ascii_uppercase}
        return "".join(pick(symbols.get(each, each)) for each in pick(SHAPES[name].split("|")))

    def value(self, kind: str) -> str:
        pick, kind = self.chance.choice, kind.partition("|")[0]
        if kind == heads.NONE:
            return self.shaped(pick(("phone", "phone", "other", "other", "number")))
        if kind not in PASSWORDS:
            return self.shaped(_SHAPE_OF.get(kind, "number"))
        word = pick((str.lower, str.title))(pick(self.words))
        if kind == "answer" and word.isascii() and self.chance.random() < 0.5:
            return pick(self.words)[:4].title() + pick(NAME_ENDINGS.split())
        if kind == "answer" or self.chance.random() < 0.4:
            return word
        if self.chance.random() < 0.3 and word[0] < "\u3040":
            others = self.chance.sample(self.words, pick((1, 2, 2, 3, 5, 11)))
            return word + "".join(pick((" ", " ", " ", ", ")) + other for other in others)
        letters = "".join(self.chance.choices(string.ascii_letters, k=6))
        start = word if word.isascii() else pick((letters, letters.lower(), word))
        digits = self.chance.randrange(pick((100, 10_000)))
        return f"{start}{pick(('', '', '!', '_', '#'))}{digits}"

    def clause(self, row: dict[str, str], roles: tuple[str, ...]) -> tuple[list[Piece], str]:
        """Return a row's pieces and its role. A name is put in a frame with one of these roles."""
        text, role, kind = row["text"], row["role"], row["kind"]
        if role == "name":
            role = self.chance.choice([each for each in roles if self.frames[each]])
            text = self.chance.choice(self.frames[role]).replace("{name}", text)
        is_secret, pieces = kind != heads.NONE and role == "gives", []
        text = text.replace("{phone}", self.shaped("phone"))
        # If there are brackets, only what they hold is the label.
        is_label = "[" not in text
        for part in re.split(r"(\{\}|\{=.+?\}|\{digits\}|\[|\])", text):
            if part in ("[", "]"):
                is_label = part == "["
            elif part:
                its_role = Role.SECRET if part.startswith("{") else Role.LABEL
                labels = (its_role, kind) if is_secret and is_label else (Role.OTHER, "?")
                written = self.value(kind) if part == "{}" else part
                if part.startswith("{="):
                    is_kept = not is_secret or self.chance.random() < OWN_VALUES
                    written = part[2:-1] if is_kept else self.value(kind)
                elif part == "{digits}":
                    written = " ".join(self.chance.choices(DIGITS[row["language"]].split(), k=4))
                pieces.append((written, *labels))
        return pieces, role

    def fact(self) -> str:
        return END.sub("", self.chance.choice(self.facts))

    def statement(self) -> tuple[int, list[Piece]]:
        """Write up to three clauses: secrets, other numbers, and facts."""
        rows = [each for each in self.own if each[1]["role"] in ("name", "gives", "mentions")]
        roles = (*("gives",) * 5, "mentions")
        number, row = self.chance.choice(rows)
        pieces, _ = self.clause(row, roles)
        for _ in range(self.chance.choice((0, 1, 1, 1, 2))):
            other, _ = self.clause(self.chance.choice(rows)[1], roles)
            if self.chance.random() < 0.7:
                other = [(self.fact(), Role.OTHER, "?")]
            joint = (self.chance.choice(self.frames["joins"])[2:-2], "other|label", "?")
            first, second = self.chance.sample([pieces, other], 2)
            pieces = [*first, joint, *second]
        style = self.chance.choice((str, str, str, str.lower))
        return number, [(style(text), *labels) for text, *labels in pieces]

    def queries(self) -> Iterator[tuple[int, str, str]]:
        """Write queries, each with the kind of secret that it asks for, if any."""
        for number, row in self.own:
            for _ in range({"name": 7, "gives": 0, "mentions": 1}.get(row["role"], 3)):
                pieces, role = self.clause(row, (*("asks",) * 4, "mentions", "other"))
                text = "".join(piece[0] for piece in pieces)
                if self.chance.random() < 0.1:
                    text = f"{self.fact()}, {text}"
                text = restyle(text, self.chance) if self.chance.random() < 0.4 else text
                yield number, text, row["kind"] if role == "asks" else heads.NONE


def word_examples(number: int, pieces: list[Piece]) -> list[Example]:
    texts = [normalize(f"|{text}|")[1:-1] for text, _, _ in pieces]
    ends = np.cumsum([len(text) for text in texts])
    whole = "".join(texts)
    words, rows = word_features(whole, encoder().encode(whole))
    examples = []
    for word, row in zip(words, rows.astype(np.float16), strict=True):
        first, last = np.searchsorted(ends, (word.start(), word.end() - 1), side="right")
        touched = pieces[first : last + 1]
        _, *labels = next((piece for piece in touched if piece[1] == Role.SECRET), touched[0])
        examples.append(Example(row[None], list(map(allowed, labels, WORD_OUTPUTS)), number))
    return examples


def secret_writers(chance: random.Random) -> tuple[list[Writer], list[str]]:
    """Return a writer for each language, and texts that have no secret."""
    by_language, facts, plain = defaultdict(list), defaultdict(list), []
    for number, row in enumerate(read("secrets.tsv")):
        by_language[row["language"]].append((number, row))
    for row in read("clauses.tsv") + read("lookalikes.tsv"):
        is_known = not {*row["category"].split("|")} & {"?", heads.NONE, *heads.CONFIDENTIAL}
        if is_known and len(row["text"]) < 70:
            facts[row["language"]] += [row["text"]] * (3 if row["kind"] in heads.MUST_KEEP else 1)
        if is_known or (row["kind"] in ("question", "chatter") and "?" not in row["category"]):
            plain.append(row["text"])
    return [Writer(rows, facts[code], chance) for code, rows in by_language.items()], plain


def with_values() -> list[dict[str, str]]:
    """Return secrets and everyday numbers as examples for the clause head."""
    secret = {"kind": "permanent|rule", "category": "|".join(heads.CONFIDENTIAL)}
    plain = {
        "kind": "permanent|rule|useful|trivia",
        "category": "|".join(sorted({*heads.CATEGORIES} - {*heads.CONFIDENTIAL})),
    }
    found = []
    for writer in secret_writers(random.Random(0))[0]:
        for _, row in writer.own:
            # With brackets, it also says something else.
            if row["role"] in ("name", "gives") and "[" not in row["text"]:
                text = "".join(piece[0] for piece in writer.clause(row, ("gives",))[0])
                labels = plain if row["kind"] == heads.NONE else secret
                found.append({"language": row["language"], "text": text, "attribute": "?"} | labels)
    return found


def fit_query_head() -> None:
    writers, plain = secret_writers(chance := random.Random(0))
    queries = list(dict.fromkeys(query for writer in writers for query in writer.queries()))
    requests = [row["request"] for row in read("requests.tsv") if row["memory"] != heads.NONE]
    others = [*chance.sample(requests, 1500), *chance.sample(plain, 1500)]
    queries += [(number, text, heads.NONE) for number, text in enumerate(others)]
    features = in_parallel(query_features, [text for _, text, _ in queries])
    examples = [
        Example(rows, [allowed(kind, ASKED)], number)
        for rows, (number, _, kind) in zip(features, queries, strict=True)
    ]
    fitted = fit_whole(examples, width=128, epochs=8, dropout=0.3)
    [network], logits = calibrate([fitted], left_out := left_out_of(examples))
    save("query", network)

    chances = 1 - heads.softmax(logits)[:, 0]
    asks = np.array([not example.allowed[0][0] for example in left_out])
    print(f"{len(left_out):,} queries that were left out, with their labels")
    for threshold in (0.5, 0.7, 0.9):
        right, wrong = (np.mean(chances[part] >= threshold) for part in (asks, ~asks))
        print(f"  asks from {threshold}: {right:.1%} of those that ask, {wrong:.1%} of the others")


def fit_word_head() -> None:
    writers, plain = secret_writers(chance := random.Random(0))
    chosen = chance.choices(writers, [len(writer.own) ** 0.9 for writer in writers], k=TEXTS)
    texts = [writer.statement() for writer in chosen]
    with_digits = [text for text in plain if re.search(r"\d", text)]
    others = dict.fromkeys(with_digits + chance.sample(plain, PLAIN_TEXTS))
    texts += [(number, [(text, Role.OTHER, "?")]) for number, text in enumerate(others)]
    examples = [e for each in in_parallel(lambda pair: word_examples(*pair), texts) for e in each]
    examples = [
        each
        for each in examples
        if not each.allowed[0][0] or each.rows[0, -3] or chance.random() < PLAIN_WORDS
    ]
    fitted = fit_whole(examples, width=128, epochs=8, dropout=0.25)
    [network], logits = calibrate([fitted], left_out := left_out_of(examples))
    save("word", network)

    chances = heads.softmax(logits[:, : len(Role)])[:, -1]
    is_secret = np.array([example.allowed[0][-1] for example in left_out])
    print(f"{len(left_out):,} words that were left out, with their labels")
    for threshold in (0.05, 0.2, 0.5):
        secret, rest = (np.mean(chances[part] >= threshold) for part in (is_secret, ~is_secret))
        print(f"  secret from {threshold}: {secret:.1%} of secrets, {rest:.2%} of other words")
