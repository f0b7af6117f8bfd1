"""Tell which language a text is in, and list each language's stemmer and stop words."""

import threading
from functools import cache
from importlib import import_module
from typing import Any

import regex

ENGLISH = "en"
# The languages that are told apart within each script. The first is assumed unless another is
# clearly likelier, because a few words say little.
_SCRIPTS = {
    "Latin": "en es de fr pt it nl pl tr id vi sv da no fi cs hu ro",
    "Cyrillic": "ru uk bg sr",
    "Arabic": "ar fa ur",
    "Greek": "el",
    "Devanagari": "hi",
    "Tamil": "ta",
    "Armenian": "hy",
}
# In units of log likelihood. It misreads about one short text in a hundred, either way.
MIN_LEAD = 5
SAMPLED_CHARACTERS = 400

# Snowball has no stemmer for the others.
_STEMMED = "es de fr pt it nl pl tr id sv da no fi cs hu ro ru sr ar fa el hi ta hy"
STEMMED = frozenset(_STEMMED.split())
# These write a compound as one word.
COMPOUNDING = frozenset({"de", "nl", "sv", "da", "no", "fi", "hu"})

# In folded form: lower case, no accents. A language without a list relies on BM25's weights.
_STOP_WORDS = {
    "en": """
        a about above after again all also am an and any are aren as at be because been before being
        below between both but by can could couldn d did didn do does doesn doing don down during
        each few for from further had hadn has hasn have haven having he her here hers herself him
        himself his how i if in into is isn it its itself just ll m me might more most must my
        myself no nor not of off on once only or other our ours ourselves out over own re s same
        shall she should shouldn so some such t than that the their theirs them themselves then
        there these they this those through to too under until up us ve very was wasn we were weren
        what when where which while who whom whose why will with would wouldn you your yours
        yourself yourselves""",
    "de": """
        aber als am an auch auf aus bei bin bis bist da das dass dem den der des die du ein eine
        einem einen einer eines er es fur hab habe haben hat hatte ich ihr ihre im in ist kann mein
        meine meinem meinen meiner mich mir mit nach nicht noch oder sein seine sich sie sind so
        soll uber um und uns vom von vor wann war waren warum was welche welchem welchen welcher
        welches wem wen wer werden wie wir wird wo wurde wurden zu zum zur""",
    "es": """
        a al como con cual cuales cuando cuanta cuantas cuanto cuantos de del donde el ella ellos en
        era es esta estan este esto estoy fue fueron ha han hay he la las le les lo los me mi mis
        muy no nos o para pero por que quien se ser si sobre son soy su sus te tengo tiene tu un una
        unos y ya yo""",
    "fr": """
        a ai au aux avec c ce ces cette combien comment d dans de des du elle en est et etait il ils
        j je l la le les leur m ma mais me mes moi mon n ne nous on ont ou par pas pour pourquoi qu
        quand que quel quelle quelles quels qui quoi s sa se ses sont suis sur t tu un une vous
        y""",
    "pt": """
        a ao as com como da das de do dos e ela ele em era esta estou eu foi mas me meu meus minha
        minhas na nao nas no nos o onde os ou para por quais qual quando quanto que quem se seu sou
        sua tem tenho um uma voce""",
    "it": """
        a al alla che chi ci come con cosa da dal dei del della delle di dove e era gli ha ho i il
        in io l la le lo ma mi mia mie miei mio ne nel nella non o per perche qual quale quando
        quanto se si sono su ti tu un una uno""",
    "nl": """
        aan als ben bij dat de die dit een en er had heb heeft het hij hoe ik in is je maar me met
        mij mijn naar niet of om ook op te van voor waar wanneer was wat we welke wie ze zijn""",
    "ru": """
        а бы был была были было в во вы где да для до его ее если есть же за зачем и из или их к как
        какая какие каким какое каком какои какую ко когда кто ли меня мне мое моеи мои моя мы на не
        но о об он она они от по почему при с сколько со так то ты у чем что это этот я""",
    "ar": """
        الى التي الذي ان انا او اي اين تم عن على في قد كان كانت كم كيف لا لماذا لي ما ماذا متى مع من
        هذا هذه هل هو هي و""",
}
STOP_WORDS = {language: frozenset(words.split()) for language, words in _STOP_WORDS.items()}

# Particles, pronouns and question words. They are cut out of a run, so longer ones come first.
UNSPACED_STOP_WORDS = {
    "zh": """
        为什么 有没有 是不是 是否 请问 如何 哪些 什么 怎么 哪里 哪个 多少 我们 你们 他们
        的 了 是 在 吗 呢 吧 啊 和 我 你 他 她 它 这 那 哪 谁 啥""",
    "ja": "ました ません ます ですか です でした を は が の 私 何",
}

_RUNS = {script: regex.compile(rf"\p{{{script}}}[\p{{{script}}}\p{{M}}']*") for script in _SCRIPTS}
_KANA = regex.compile(r"[\p{Hiragana}\p{Katakana}]")
_LATIN = regex.compile(r"\p{Latin}")
_OTHER_LETTER = regex.compile(r"[\p{L}--\p{Latin}--\p{Common}]", regex.V1)
_loading = threading.Lock()


@cache
def _load() -> Any:
    langid: Any = import_module("py3langid.langid")
    loaded = langid.LanguageIdentifier.from_model_file(langid.MODEL_FILE)
    loaded.set_languages(" ".join(_SCRIPTS.values()).split())
    return loaded


def identifier() -> Any:
    """Return the statistical model. Each process loads it once, which takes about a second."""
    with _loading:
        return _load()


def script_of(word: str) -> str | None:
    """Return the script that a word starts in, unless none of its languages has a stemmer."""
    if word.isascii():
        return "Latin"
    return next((script for script, run in _RUNS.items() if run.match(word)), None)


def language_in(text: str, script: str) -> str:
    """Return the language of a text's words in one script."""
    usual, *others = _SCRIPTS[script].split()
    words = _RUNS[script].findall(text[:SAMPLED_CHARACTERS].lower())
    if not (words and others):
        return usual
    scores = dict(identifier().rank(" ".join(words)))
    best = max(others, key=scores.__getitem__)
    return best if scores[best] - scores[usual] >= MIN_LEAD else usual


def unspaced_language(text: str) -> str:
    """Tell Japanese from Chinese."""
    return "ja" if _KANA.search(text) else "zh"


def is_english(text: str) -> bool:
    """Return whether a text is English, apart from a name or two in another script."""
    sample = text[:SAMPLED_CHARACTERS]
    if not sample.isascii() and 10 * len(_OTHER_LETTER.findall(sample)) > len(
        _LATIN.findall(sample)
    ):
        return False
    return language_in(sample, "Latin") == ENGLISH
