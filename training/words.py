"""Fits the word head, on texts that are put together from `secrets.tsv` and other examples."""

import random
import re
import string
from collections import defaultdict

import numpy as np

from memgov.search.embedding.local import in_parallel
from memgov.text import heads
from memgov.text.confidential import PASSWORDS, WORD_OUTPUTS, Role, word_features
from memgov.text.sentences import normalize
from training.examples import END, allowed, read, save
from training.network import Example, fit_whole

TEXTS = 12_000
PLAIN_TEXTS = 3000
# Most words are neither secrets nor labels, and this share of those without digits will do.
PLAIN_WORDS = 0.4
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
    "|####|202#-0#-1#|1#.0#.202#|AAA",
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
            others = self.chance.sample(self.words, pick((1, 2, 3, 5)))
            return word + "".join(pick((" ", " ", " ", ", ")) + other for other in others)
        letters = "".join(self.chance.choices(string.ascii_letters, k=6))
        start = word if word.isascii() else pick((letters, letters.lower(), word))
        digits = self.chance.randrange(pick((100, 10_000)))
        return f"{start}{pick(('', '', '!', '_', '#'))}{digits}"

    def clause(self, row: dict[str, str]) -> tuple[list[Piece], str]:
        """Return a row's pieces, in a frame if it is only a name, and the role that it then has."""
        text, role, kind = row["text"], row["role"], row["kind"]
        if role == "name":
            [role] = self.chance.choices(("gives", "asks", "mentions"), (6, 3, 1))
            text = self.chance.choice(self.frames[role]).replace("{name}", text)
        is_secret = kind != heads.NONE and role != "mentions"
        value = self.value(kind)
        if "{digits}" in text:
            value = " ".join(self.chance.choices(DIGITS[row["language"]].split(), k=4))
        text, pieces = text.replace("{phone}", self.shaped("phone")).replace("{digits}", "{}"), []
        # If there are brackets, only what they hold is the label.
        is_label = "[" not in text
        for part in re.split(r"(\{\}|\[|\])", text):
            if part in ("[", "]"):
                is_label = part == "["
            elif part:
                its_role = Role.SECRET if part == "{}" else Role.LABEL
                labels = (its_role, kind) if is_secret and is_label else (Role.OTHER, "?")
                pieces.append((value if part == "{}" else part, *labels))
        return pieces, role

    def text(self) -> tuple[int, list[Piece]]:
        number, row = self.chance.choice(self.own)
        pieces, role = self.clause(row)
        for _ in range(self.chance.choice((0, 0, 0, 1) if role == "asks" else (0, 1, 1, 1, 2))):
            other, its_role = self.clause(self.chance.choice(self.own)[1])
            if its_role == "asks" or role == "asks" or self.chance.random() < 0.8:
                other = [(END.sub("", self.chance.choice(self.facts)), Role.OTHER, "?")]
            joint = (self.chance.choice(self.frames["joins"])[2:-2], "other|label", "?")
            first, second = self.chance.sample([pieces, other], 2)
            pieces = [*first, joint, *second]
        style = self.chance.choice((str, str, str, str.lower))
        return number, [(style(text), *labels) for text, *labels in pieces]


def word_examples(number: int, pieces: list[Piece]) -> list[Example]:
    texts = [normalize(f"|{text}|")[1:-1] for text, _, _ in pieces]
    ends = np.cumsum([len(text) for text in texts])
    words, rows = word_features("".join(texts))
    examples = []
    for word, row in zip(words, rows.astype(np.float16), strict=True):
        first, last = np.searchsorted(ends, (word.start(), word.end() - 1), side="right")
        touched = pieces[first : last + 1]
        _, *labels = next((piece for piece in touched if piece[1] == Role.SECRET), touched[0])
        examples.append(Example(row[None], list(map(allowed, labels, WORD_OUTPUTS)), number))
    return examples


def fit_word_head() -> None:
    chance, by_language, facts = random.Random(0), defaultdict(list), defaultdict(list)
    for number, row in enumerate(read("secrets.tsv")):
        by_language[row["language"]].append((number, row))
    plain = []
    for row in read("clauses.tsv") + read("lookalikes.tsv"):
        is_known = not {*row["category"].split("|")} & {"?", heads.NONE, *heads.CONFIDENTIAL}
        if is_known and len(row["text"]) < 70:
            facts[row["language"]] += [row["text"]] * (3 if row["kind"] in heads.MUST_KEEP else 1)
        if is_known or (row["kind"] in ("question", "chatter") and "?" not in row["category"]):
            plain.append(row["text"])
    writers = [Writer(rows, facts[language], chance) for language, rows in by_language.items()]
    chosen = chance.choices(writers, [len(writer.own) ** 0.9 for writer in writers], k=TEXTS)
    texts = [writer.text() for writer in chosen]
    with_digits = [text for text in plain if re.search(r"\d", text)]
    others = dict.fromkeys(with_digits + chance.sample(plain, PLAIN_TEXTS))
    texts += [(number, [(text, Role.OTHER, "?")]) for number, text in enumerate(others)]
    examples = [e for each in in_parallel(lambda pair: word_examples(*pair), texts) for e in each]
    examples = [
        each
        for each in examples
        if not each.allowed[0][0] or each.rows[0, -3] or chance.random() < PLAIN_WORDS
    ]
    network, logits, left_out = fit_whole(examples, width=128, epochs=8, dropout=0.25)
    save("word", network)

    chances = heads.softmax(logits[:, : len(Role)])[:, -1]
    is_secret = np.array([example.allowed[0][-1] for example in left_out])
    print(f"{len(left_out):,} words that were left out, with their labels")
    for threshold in (0.05, 0.2, 0.5):
        secret, rest = (np.mean(chances[part] >= threshold) for part in (is_secret, ~is_secret))
        print(f"  secret from {threshold}: {secret:.1%} of secrets, {rest:.2%} of other words")
