"""Enough geography to tell two cities, which exclude each other, from a city and its country."""

import re
from functools import cache
from importlib.resources import files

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
DISTRICT = "district"
_DISTRICT = re.compile(r".+(?:[区县镇村路街]| (?:Street|Road|Avenue|District))")


@cache
def _levels() -> dict[str, str]:
    table = files("tzdata").joinpath("zoneinfo", "iso3166.tab").read_text("utf-8").splitlines()
    levels = {line.split("\t")[1]: "country" for line in table if not line.startswith("#")}
    for level, names in {"country": _COUNTRIES, "region": _REGIONS, "city": _CITIES}.items():
        levels |= {name.strip(): level for name in names.split(",")}
    return levels


def level_of(place: str) -> str | None:
    """None for a name that is not known to be a place."""
    if _DISTRICT.fullmatch(place):
        return DISTRICT
    return _levels().get(place.rstrip("市省"))
