"""A claim and its attributes, and the test of whether two claims contradict each other."""

import re
from dataclasses import dataclass
from enum import IntEnum

from memgov.text.claims.vocabulary import (
    CHOICES,
    CLASSES,
    DISTRICT,
    are_distant_towns,
    is_firm,
    is_person,
    level_of,
    may_be_firm,
)

# What a sentence claims, and whether two claims can both hold.

SPEAKER = ""
TEAM = "team"
HOME = "lives in"
EMPLOYER = "works at"

_NUMBER = re.compile(r"\d+(?:[.,:]\d+)*")
_PIECE = re.compile(r"[^\W\d_\u3400-\u9fff]+|\d+|[\u3400-\u9fff]")


class Cardinality(IntEnum):
    """How many values an attribute has at a time."""

    MANY = 0
    PROBABLY_ONE = 1
    ONE = 2


class Contradiction(IntEnum):
    NONE = 0
    UNSURE = 1
    SURE = 2


@dataclass(frozen=True, slots=True)
class Claim:
    entity: str
    attribute: str
    # Without articles, but in its own letter case, which can tell two codes or units apart.
    value: str
    holds: Cardinality = Cardinality.MANY
    negated: bool = False
    # The other entity, if this is a relation.
    target: str = ""
    # "I moved to", as against "I live in".
    changed: bool = False
    # "I also work at".
    added: bool = False
    # Words that do not bear on a conflict, but that a merge would lose: "since 2020".
    aside: str = ""
    # The caller named the attribute, so the value may be a whole sentence.
    given: bool = False
    # "I work for Alder", where Alder may be a firm or a person.
    vague: bool = False
    # "My manager is now Eli": the wording itself says that this takes another value's place.
    replaces: bool = False
    # The verb and what follows it, where one attribute stands for verbs that are no synonyms.
    predicate: str = ""

    @property
    def topic(self) -> str:
        """Only claims about one entity with an equal topic can clash."""
        return self.attribute if self.holds else f"{self.attribute}\n{self.value.casefold()}"


def _within(part: str, whole: str) -> bool:
    inner, outer = (" ".join(_PIECE.findall(text.casefold())) for text in (part, whole))
    return f" {outer} ".startswith(f" {inner} ")


def _sureness_of_places(older: Claim, newer: Claim) -> Contradiction:
    """A district, its city and its country are all true at once."""
    levels = {level_of(older.value), level_of(newer.value)}
    if levels <= {None, "city"} and are_distant_towns(older.value, newer.value):
        return Contradiction.SURE
    if None in levels or levels == {DISTRICT}:
        return Contradiction.UNSURE
    if len(levels) == 1:
        return Contradiction.SURE
    return Contradiction.UNSURE if newer.changed else Contradiction.NONE


def _kind_of(claim: Claim) -> str | None:
    """Return what kind of thing the value is, or None if that is not known."""
    value = claim.value
    if claim.attribute == EMPLOYER:
        return "firm" if may_be_firm(value) else None
    if _NUMBER.search(value):
        return "number"
    word = value.casefold().partition(" ")[0]
    kinds = {
        "firm": is_firm(value),
        "person": is_person(value),
        "colour": value.endswith("色"),
        level_of(value): True,
    }
    known = (kind for kind, applies in kinds.items() if applies)
    return CLASSES.get(word) or CHOICES.get(word) or next(known, None)


def contradiction_of(older: Claim, newer: Claim) -> Contradiction:
    """For two claims about one entity and topic."""
    if older.value.casefold() == newer.value.casefold():
        if older.negated == newer.negated:
            return Contradiction.NONE
        # "Dana does not maintain billing" leaves open that she owns it.
        denied = (older if older.negated else newer).predicate
        is_same_verb = not denied or older.predicate == newer.predicate
        return (
            Contradiction.SURE
            if older.value == newer.value and is_same_verb
            else Contradiction.UNSURE
        )
    if older.negated or newer.negated or older.added or newer.added:
        return Contradiction.NONE
    most = Contradiction(min(older.holds, newer.holds))
    if _within(older.value, newer.value) or _within(newer.value, older.value):
        # "Python 3.11" and "Python 3.11.4".
        return min(most, Contradiction.UNSURE) if older.given or newer.given else Contradiction.NONE
    if older.given or newer.given:
        return most
    if older.vague != newer.vague:
        return min(most, Contradiction.UNSURE)
    if older.attribute == HOME:
        return min(most, _sureness_of_places(older, newer))
    # "My manager is Dana" and "My manager is French" answer two different questions.
    kind = _kind_of(older)
    if not newer.replaces and (kind is None or kind != _kind_of(newer)):
        return min(most, Contradiction.UNSURE)
    units = {_NUMBER.sub("", c.value) for c in (older, newer) if _NUMBER.match(c.value)}
    # "2 minutes" may be "120 seconds".
    return min(most, Contradiction.UNSURE) if len(units) > 1 else most


# The names of attributes, and which of them have one value at a time.

JOB = "works as"
MANAGER = "manager"

_OTHER_NAMES = {
    HOME: "city, home, residence, location, home city, 住址, 居住地",
    EMPLOYER: "employer, company, workplace, works for, 公司, 雇主",
    JOB: "job, occupation, profession, job title, 职业",
    MANAGER: "boss, reports to, 经理, 上司, 主管",
    "email": "email address, e-mail, 邮箱, 电子邮箱",
    "phone": "phone number, 手机号, 手机号码, 电话, 电话号码",
    "time zone": "timezone, 时区",
    "name": "名字, 姓名",
    "age": "年龄",
    "birthday": "生日",
}
_USUAL = {
    other.strip(): usual for usual, others in _OTHER_NAMES.items() for other in others.split(",")
}
_SPELLINGS = {"favorite": "favourite", "color": "colour"}

_ONE = re.compile(
    r"name|age|birthday|time zone|manager|lives in|works at|works as|blood type"
    r"|(?:favourite|default|preferred|current) \S+(?: \S+)?|最喜欢的.+|默认.+"
    r"|.*(?:\bversion|\blimit|\btimeout|\bport|\bsalary|\bshoe size|版本|超时时间|端口|上限)"
)
_PROBABLY_ONE = re.compile(
    r"(?:.* )?(?:email|phone|address|budget|deadline|status|owner|lead|database|region|language"
    r"|branch|plan|password|code|number|husband|wife|partner|doctor|bank|editor|title|role|diet)"
    r"|.*(?:预算|日期|地址|状态|负责人|数据库|密码|丈夫|妻子|老公|老婆)"
)
_MANY = re.compile(
    r"(?:.* )?(?:allerg(?:y|ies)|hobb(?:y|ies)|likes|dislikes|interests?|skills?|friends?|pets?"
    r"|child|children|sister|brother|son|daughter|colleague|notes?|tags?|members?|speaks|uses"
    r"|depends on|dependency|dependencies|preferences?)|.*(?:爱好|过敏|朋友|姐姐|妹妹|哥哥|弟弟)"
)
_SOFTWARE = re.compile(
    r"postgres(?:ql)?|mysql|mongodb|redis|elasticsearch|java|jdk|node(?:\.js)?|python|php|react"
    r"|angular|vue|django|rails|ubuntu|debian|windows|macos|ios|android",
    re.IGNORECASE,
)


def canonical_name(attribute: str) -> str:
    words = attribute.casefold().replace("_", " ").split()
    name = " ".join(_SPELLINGS.get(word, word) for word in words)
    return _USUAL.get(name, name)


def cardinality_of(attribute: str) -> Cardinality | None:
    """For a usual name. None if it is not known."""
    if _ONE.fullmatch(attribute):
        return Cardinality.ONE
    if _MANY.fullmatch(attribute):
        return Cardinality.MANY
    return Cardinality.PROBABLY_ONE if _PROBABLY_ONE.fullmatch(attribute) else None


def cardinality_of_version(name: str, number: str) -> Cardinality:
    """The number in "Room 4" is no version."""
    return (
        Cardinality.ONE if "." in number or _SOFTWARE.fullmatch(name) else Cardinality.PROBABLY_ONE
    )
