"""Telling an employer from a person or a place: one can work for Dana, in Pudong and at Alder."""

import re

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
