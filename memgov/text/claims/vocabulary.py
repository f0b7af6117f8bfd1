"""The English words, places and employers that the parsers recognise."""

import math
import re
from collections import defaultdict
from functools import cache
from importlib.resources import files

from memgov.text.tokens import fold

# The words that the English reader knows.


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


# Enough geography to tell two cities, which exclude each other, from a city and its country.

_COUNTRIES = """
中国, 美国, 英国, 日本, 韩国, 德国, 法国, 加拿大, 澳大利亚, 新加坡, 泰国, 意大利, 西班牙
"""
_REGIONS = """
California, Texas, Florida, Oregon, Ohio, Colorado, Illinois, Massachusetts, Virginia, Ontario,
Quebec, Bavaria, Catalonia, Tuscany, 河北, 山西, 辽宁, 黑龙江, 江苏, 浙江, 安徽, 福建, 江西, 山东,
河南, 湖北, 湖南, 广东, 海南, 四川, 贵州, 云南, 陕西, 甘肃, 青海, 广西, 内蒙古, 新疆, 西藏, 宁夏
"""
_CITIES = """
Amsterdam, Athens, Atlanta, Auckland, Austin, Bangalore, Bangkok, Barcelona, Beijing, Berlin,
Bogota, Boston, Brussels, Budapest, Buenos Aires, Cairo, Cape Town, Chengdu, Chicago, Cologne,
Copenhagen, Dallas, Delhi, Denver, Dubai, Dublin, Edinburgh, Frankfurt, Geneva, Glasgow, Guangzhou,
Hamburg, Hangzhou, Helsinki, Houston, Istanbul, Jakarta, Kyoto, Lagos, Leeds, Lima, Lisbon, London,
Los Angeles, Lyon, Madrid, Manchester, Manila, Melbourne, Mexico City, Miami, Milan, Montreal,
Moscow, Mumbai, Munich, Nairobi, New York, Osaka, Oslo, Paris, Philadelphia, Portland, Porto,
Prague, Rome, Rotterdam, San Diego, San Francisco, Santiago, Seattle, Seoul, Shanghai, Shenzhen,
Stockholm, Sydney, Taipei, Tallinn, Tokyo, Toronto, Vancouver, Vienna, Warsaw, Zurich,
北京, 上海, 天津, 重庆, 广州, 深圳, 杭州, 南京, 苏州, 成都, 武汉, 西安, 长沙, 郑州, 青岛, 济南,
厦门, 福州, 合肥, 昆明, 大连, 沈阳, 哈尔滨, 长春, 宁波, 无锡, 南昌, 南宁, 贵阳, 兰州, 太原, 石家庄,
香港, 台北, 东京, 伦敦, 纽约, 巴黎
"""
_MIN_DEGREES_APART = 0.6
DISTRICT = "district"
_DISTRICT = re.compile(r".+(?:[区县镇村路街]| (?:Street|Road|Avenue|District))")


@cache
def _levels() -> dict[str, str]:
    table = files("tzdata").joinpath("zoneinfo", "iso3166.tab").read_text("utf-8").splitlines()
    levels = {line.split("\t")[1]: "country" for line in table if not line.startswith("#")}
    for level, names in {"country": _COUNTRIES, "region": _REGIONS, "city": _CITIES}.items():
        levels |= {name.strip(): level for name in names.split(",")}
    return levels


@cache
def _towns() -> dict[str, list[tuple[float, float]]]:
    towns = defaultdict(list)
    for line in files(__package__).joinpath("towns.tsv").read_text("utf-8").splitlines():
        if not line.startswith("#"):
            name, latitude, longitude = line.split("\t")
            towns[fold(name)].append((float(latitude), float(longitude)))
    return dict(towns)


def are_distant_towns(first: str, second: str) -> bool:
    """Return whether both are known towns, too far apart for one to be part of the other."""
    one, other = (_towns().get(fold(name), []) for name in (first, second))
    distances = [math.dist(here, there) for here in one for there in other]
    return bool(distances) and min(distances) >= _MIN_DEGREES_APART


def level_of(place: str) -> str | None:
    """None for a name that is not known to be a place."""
    if _DISTRICT.fullmatch(place):
        return DISTRICT
    return _levels().get(place.rstrip("市省"))


# Telling an employer from a person or a place: one can work for Dana, in Pudong and at Alder.

_WELL_KNOWN = """
Accenture Adobe Airbnb Airbus Alibaba Amazon Apple Baidu Barclays Boeing Bosch Cisco Deloitte
Facebook Google Huawei Intel Meta Microsoft Netflix Nike Nokia Nvidia Oracle Pfizer Salesforce
Samsung Shopify Siemens Sony Spotify Stripe Tencent Tesla Toyota Uber Unilever Walmart
阿里 阿里巴巴 阿里云 腾讯 百度 华为 字节 字节跳动 美团 京东 小米 网易 滴滴 快手 拼多多 携程 新浪
蚂蚁 联想 中兴 海尔 格力 大疆 顺丰 比亚迪 蔚来 宁德时代 小红书 哔哩哔哩 中国移动 中国联通 国家电网
谷歌 微软 苹果 亚马逊 特斯拉 英特尔 英伟达 甲骨文 西门子 三星 索尼 丰田
"""
_KNOWN = frozenset(_WELL_KNOWN.split())
_FIRM = re.compile(
    r".+ (?:Inc|Corp|Corporation|Co|Company|Ltd|LLC|GmbH|AG|Labs?|Group|Bank|Systems|Software|Media"
    r"|Technologies|Industries|Solutions|Consulting|Partners|Studios?|Airlines|Motors|Robotics)\.?"
    r"|.+(?:公司|科技|网络|集团|银行|医院|大学|数据|软件|电子|电信|汽车|航空|证券|保险|传媒|制药|物流"
    r"|事务所|研究所|中学|小学)"
)
# "A software company" and "the Beijing branch" may be the employer that was named before.
_DESCRIBED = re.compile(
    r"[一某][家个所间]?[^汽]|.*(?:[分子总母]公司|[大小]公司"
    r"|(?:^互联网|^软件|^科技|^创业|^上市|^外资|^游戏|^保险|^广告|^咨询|^物流)公司)"
)
_PERSON = re.compile(
    r"""(?:Mr|Mrs|Ms|Dr|Prof|Professor|Senator|Judge|Adam|Ahmed|Alex|Ali|Alice|Amy|Ana|Andrew|Anna
    |Ben|Bill|Bob|Carlos|Carol|Chen|Chris|Dan|Dana|Daniel|Dave|David|Elena|Emily|Emma|Eric|Fatima
    |Frank|George|Hannah|Helen|Ivan|Jack|James|Jane|Jennifer|Jim|Joe|John|Jose|Juan|Julia|Karen|Kate
    |Kevin|Kim|Laura|Lee|Li|Linda|Lisa|Lucy|Maria|Mark|Mary|Matt|Michael|Mike|Mohammed|Nina|Olivia
    |Omar|Paul|Peter|Priya|Rachel|Raj|Richard|Robert|Sam|Sara|Sarah|Sophie|Steve|Susan|Thomas|Tim
    |Tom|Wang|Wei|William|Zhang)\b""",
    re.VERBOSE,
)
# A part of any employer's site, or a way of working: "I work at Reception".
_SITE = re.compile(
    r"(?:Headquarters|Home|Office|Campus|Reception|Nights?|Weekends?|Warehouse|Factory|Plant|Annex"
    r"|Downtown|Corporate|Branch|Depot|School|Sales|Marketing|Finance|Support|Engineering|Legal"
    r"|Accounting|Operations|Security|Research|Remote)"
)
# One word, and no abbreviation such as "HQ" or "R&D".
_ONE_NAME = re.compile(r"[A-Z][a-z]{2,}(?:[A-Z][A-Za-z]+)?")


def is_firm(name: str) -> bool:
    return name in _KNOWN or bool(_FIRM.fullmatch(name) and not _DESCRIBED.match(name))


def may_be_firm(name: str) -> bool:
    """Say whether a name reads as an employer's, and not as a site, a department or a person."""
    return is_firm(name) or bool(
        _ONE_NAME.fullmatch(name) and not _SITE.fullmatch(name) and not _PERSON.match(name)
    )


def is_person(name: str) -> bool:
    return bool(_PERSON.match(name)) and not is_firm(name)
