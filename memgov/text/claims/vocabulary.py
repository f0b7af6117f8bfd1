"""The words that the English reader knows."""

import re


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


def _third_person(verb: str) -> str:
    if verb.endswith(("ch", "sh", "o")):
        return f"{verb}es"
    return re.sub(r"(?<=[^aeiou])y$", "ie", verb) + "s"


# Verbs of states and habits. What happened once is contradicted by nothing that happens later.
VERBS = _set(
    """like love enjoy hate dislike prefer want need live work study teach use own have speak eat
    drink smoke drive play take run go wake get wear weigh earn pay cost open close start end
    expire depend report manage maintain lead belong contain support require listen store call
    allow accept follow travel commute"""
)
THIRD_PERSON = {_third_person(verb): verb for verb in VERBS - {"have"}} | {"has": "have"}
BE = _set("am is are")
# Past forms that tell how things stand now, or that tie two entities together.
RESULTS = _set("moved relocated joined left quit had was caused")
# "Allergic to nuts" and "Deployed on ACK" leave out "is".
AFTER_BE = _set("allergic based deployed hosted married")

ARTICLES = _set("a an the")
FILLERS = _set("really actually currently now still just recently")
PRONOUNS = _set(
    "it this that these those he she they them him her you there here what who which so too"
)
NOT_IN_SUBJECT = PRONOUNS | _set("i we and or when while because if whether not no some every all")

CLASSES = {
    word: kind
    for kind, words in {
        "number": "one two three four five six seven eight nine ten eleven twelve twenty",
        "day": "monday tuesday wednesday thursday friday saturday sunday",
        "month": "january february march april may june july august september october november"
        " december",
        "colour": "red blue green yellow black white grey gray orange purple brown silver",
        "switch": "enabled disabled",
        "status": "single married divorced widowed",
        "diet": "vegan vegetarian pescatarian",
    }.items()
    for word in words.split()
}
# To prefer one of these is to prefer it to the others.
CHOICES = {
    word: kind
    for kind, words in {
        "seat": "aisle window middle",
        "theme": "dark light",
        "drink": "tea coffee",
        "indent": "tabs spaces",
        "units": "metric imperial",
        "time": "morning afternoon evening",
    }.items()
    for word in words.split()
}

CONTRACTIONS = [
    (re.compile(pattern, re.IGNORECASE), full)
    for pattern, full in (
        (r"\b(?:can't|cannot) stand\b", "hate"),
        (r"\b(?:can't|cannot)\b", "can not"),
        (r"(?<=\w)n't\b", " not"),
        (r"(?<=\bI)'m\b", " am"),
        (r"(?<=\bwe)'re\b", " are"),
        (r"(?:'ve| have) got\b", " have"),
        (r"(?:'ve| have| has)(?= (?:just |recently )?(?:moved|relocated|joined|left|quit)\b)", ""),
        (r"\b(?:am|are) using\b", "use"),
        (r"\bis using\b", "uses"),
        (r"^(?:the )?user's\b", "my"),
    )
]
HEDGE = re.compile(
    r"\b(?:might|maybe|perhaps|probably|if|unless|would|could|will|used to|think|thinks|said|says"
    r"|wish|suppose|pretend|imagine|sometimes)\b|'ll\b",
    re.IGNORECASE,
)
