"""Reads one Chinese clause."""

import re
from dataclasses import replace

from memgov.text.claims.claim import (
    EMPLOYER,
    HOME,
    MANAGER,
    SPEAKER,
    TEAM,
    Cardinality,
    Claim,
    canonical_name,
    cardinality_of,
    cardinality_of_version,
)
from memgov.text.claims.vocabulary import is_firm, level_of
from memgov.text.sentences import HAN

HEDGE = re.compile("可能|也许|或许|如果|假如|打算|以前|曾经|之前|过去|听说|好像|有时|[吗呢吧]$")

_SPACE_BESIDE_HAN = re.compile(rf" (?=[{HAN}])|(?<=[{HAN}]) ")
_VERB = (
    "居住在|住在|搬到|搬去|跳槽到|就职于|任职于|入职|部署在|运行在|依赖于|依赖|负责|使用|喜欢|讨厌|偏好|会说|改成|改为"
    "|抽烟|喝酒|是|叫|用|吃|喝|有|在|对|由|爱"
)
_CLAUSE = re.compile(
    rf"(?P<subject>(?:最喜欢的|负责人|用户|[\w.@ -]){{0,16}}?)"
    rf"(?P<adverbs>(?:现在|目前|已经|今年|非常|特别|从来|很|也|还|更|都|从)*)(?P<not>不再|不|没)?"
    rf"(?P<predicate>(?!用户|负责人)(?<!最)(?:{_VERB}|(?=\d+岁)).*?)了?"
)
_UNCLEAR = re.compile("[他她它你这那谁]|什么|怎么|哪")
# "我想住在杭州" says where one would like to live.
_INTENT = re.compile("(?:(?<!联)想|要|希望|计划|准备|将)$")
_OWNER = re.compile("(我们|我|用户)的?(.+)|([^的最]+)的(.+)")
_TYPED = re.compile(
    r"(?:周|星期)[一二三四五六日天]|\d+(?:[.:]\d+)*|[一两二三四五六七八九十]+(?=[个只岁点])"
)
_VERSIONED = re.compile(r"使?用([A-Za-z][A-Za-z.+#-]*) ?v?(\d+(?:\.\d+)*)")
_LOOKS_LIKE_VALUE = re.compile(r"[A-Za-z\d]|色$")
_NAME = r"((?:(?![的了在和])[\w .-]){2,12}?)"
_LATIN_NAME = re.compile(r"[A-Z][\w .-]*", re.ASCII)

# Pattern, attribute, how many it holds, and whether the value is another entity.
_RULES = [
    (re.compile(pattern), attribute, holds, relation)
    for pattern, attribute, holds, relation in (
        (rf"(?:居住在|住在|搬到|搬去)了?{_NAME}", HOME, Cardinality.ONE, True),
        (rf"在{_NAME}(?:工作|上班|任职|就职)", EMPLOYER, Cardinality.ONE, True),
        (rf"(?:跳槽到|就职于|任职于|入职)了?{_NAME}", EMPLOYER, Cardinality.ONE, True),
        (rf"(?:部署在|运行在){_NAME}上?", "runs on", Cardinality.PROBABLY_ONE, True),
        (rf"由{_NAME}负责", "owned by", Cardinality.PROBABLY_ONE, True),
        (rf"依赖于?{_NAME}", "depends on", Cardinality.MANY, True),
        (r"使?用([A-Za-z][\w .+#-]*)", "uses", Cardinality.MANY, True),
        (r"叫((?![了车])\w{2,3})", "name", Cardinality.PROBABLY_ONE, False),
        (r"(\d{1,3})岁", "age", Cardinality.ONE, False),
        (r"对(.+?)不?过敏", "allergic to", Cardinality.MANY, False),
        (r"(?:喜欢|爱|讨厌)(.+)", "likes", Cardinality.MANY, False),
    )
]


def _entity(subject: str) -> str:
    return {"我": SPEAKER, "用户": SPEAKER, "我们": TEAM, "团队": TEAM}.get(subject, subject)


def _of_attribute(subject: str, value: str) -> Claim | None:
    if role := re.fullmatch("我的(.+)", value):
        attribute = canonical_name(role[1])
        return Claim(
            SPEAKER,
            attribute,
            subject,
            cardinality_of(attribute) or Cardinality.MANY,
            target=subject,
        )
    owner = _OWNER.fullmatch(subject) if _entity(subject) == subject else None
    attribute = canonical_name(owner[2] or owner[4] if owner else subject)
    if (holds := cardinality_of(attribute)) is None:
        return None
    if not _LOOKS_LIKE_VALUE.search(value) and (len(value) > 3 or value.endswith("人")):
        holds = min(holds, Cardinality.PROBABLY_ONE)
    if not owner:
        return Claim(subject, "be", value, holds)
    target = value if attribute in (MANAGER, EMPLOYER) else ""
    return Claim(_entity(owner[1] or owner[3]), attribute, value, holds, target=target)


def _claim(subject: str, predicate: str) -> Claim | None:
    entity, stated = _entity(subject), re.fullmatch("(?:是|改[成为]了?)(.+)", predicate)
    if stated and (claim := _of_attribute(subject, stated[1])):
        return claim
    if predicate.startswith("负责") and entity and predicate[2:]:
        return Claim(predicate[2:], "owned by", entity, Cardinality.PROBABLY_ONE, target=entity)
    if used := _VERSIONED.fullmatch(predicate):
        name, number = used.groups()
        holds = cardinality_of_version(name, number)
        return Claim(entity, f"{name} version", f"{name} {number}", holds, target=name)
    for pattern, attribute, holds, relation in _RULES:
        if found := pattern.fullmatch(predicate):
            value = found[1]
            if attribute == EMPLOYER and level_of(value):
                break
            # What follows 在 is as often a district or a department as it is an employer.
            doubtful = attribute == EMPLOYER and not (
                is_firm(value) or _LATIN_NAME.fullmatch(value)
            )
            if doubtful or entity.startswith("我"):
                holds = min(holds, Cardinality.PROBABLY_ONE)
            negated = predicate.startswith("讨厌") or predicate.endswith("不过敏")
            changed = predicate.startswith(("搬", "跳槽", "入职"))
            return Claim(entity, attribute, value, holds, negated, value * relation, changed)
    predicate = re.sub("^是(?=在)", "", predicate)
    frame, typed = _TYPED.subn("[]", predicate)
    if typed and "每" not in subject + predicate:
        return Claim(entity, frame, predicate, Cardinality.PROBABLY_ONE)
    # A lone character is as often part of a word as it is a verb.
    return Claim(entity, "", predicate) if entity in (SPEAKER, TEAM) else None


def read_clause(clause: str) -> Claim | None:
    found = _CLAUSE.fullmatch(_SPACE_BESIDE_HAN.sub("", clause))
    if not found or _UNCLEAR.search(clause) or _INTENT.search(found["subject"]):
        return None
    claim, negated = _claim(found["subject"], found["predicate"]), bool(found["not"])
    if not claim or (negated and claim.negated):
        return None
    return replace(
        claim,
        negated=claim.negated or negated,
        target="" if negated else claim.target,
        replaces=found["predicate"].startswith("改"),
        added=bool(re.search("[也还]", found["adverbs"])),
    )
