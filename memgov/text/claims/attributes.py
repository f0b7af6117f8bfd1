"""The names of attributes, and which of them have one value at a time."""

import re

from memgov.text.claims.claim import EMPLOYER, HOME, Holds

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


def usual_name(attribute: str) -> str:
    words = attribute.casefold().replace("_", " ").split()
    name = " ".join(_SPELLINGS.get(word, word) for word in words)
    return _USUAL.get(name, name)


def holds_of(attribute: str) -> Holds | None:
    """For a usual name. None if it is not known."""
    if _ONE.fullmatch(attribute):
        return Holds.ONE
    if _MANY.fullmatch(attribute):
        return Holds.MANY
    return Holds.PROBABLY_ONE if _PROBABLY_ONE.fullmatch(attribute) else None


def holds_of_version(name: str, number: str) -> Holds:
    """The number in "Room 4" is no version."""
    return Holds.ONE if "." in number or _SOFTWARE.fullmatch(name) else Holds.PROBABLY_ONE
