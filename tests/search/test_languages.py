import pytest

from memgov.memories.models import Memory
from memgov.search.index.keywords import containing_words
from tests.search.support import EVERYDAY, store, texts

PEOPLE = ["姐姐", "同事", "邻居", "老板", "朋友"]
DOINGS = [
    "喜欢吃辣的火锅",
    "正在学习弹钢琴",
    "下个月搬到杭州",
    "は図書館で働いています",
    "は電車で通勤します",
]
OTHERS = [person + doing + end for person in PEOPLE for doing in DOINGS for end in ("。", "，真好")]
WANTED = {
    "游泳": "我每周三去游泳馆锻炼",
    "緑茶": "毎朝緑茶を飲みます",
    "猫": "我养了一只猫",
    "我对什么过敏？": "我对花生过敏",
    "コーヒー": "ｺｰﾋｰは苦手です",
    "수영": "저는 매주 수영장에 갑니다",
    "iphone 型号": "我的手机是iPhone 15",
    "ЁЛКА": "Дома стоит елка",
    "ΑΘΗΝΑ": "Μένω στην Αθήνα",
    "lodz": "Mieszkam w Łodzi, Łódź jest piękna",
    "CAFE zurich": "Son café préféré est à Zürich",
    "hauptstrasse": "Wohnt in der Hauptstraße",
    "🎉": "Passed the exam 🎉",
}


def test_each_language_finds_its_memory_first_among_many(acme):
    # Each has an id of its own, so that her three homes are not taken for a conflict.
    for text in [*OTHERS, *EVERYDAY, *WANTED.values()]:
        acme.remember(text, subject="ada", external_id=text)
    assert {query: next(iter(texts(acme, query)), None) for query in WANTED} == WANTED


@pytest.mark.parametrize(
    "query", ["股票行情", "天気予報", "주식 시장", "биржевые котировки", "የአክሲዮን ገበያ"]
)
def test_an_unrelated_query_finds_nothing_in_any_script(acme, query):
    store(acme, [*OTHERS, *WANTED.values()])
    assert texts(acme, query) == []


@pytest.mark.parametrize(("query", "named"), [("王伟喜欢什么", ["王伟"]), ("小猫喜欢什么", [])])
def test_a_speaker_is_not_named_by_one_character_of_their_name(acme, query, named):
    store(acme, ["王伟：我喜欢爬山", "王芳：我喜欢唱歌", "小明：我喜欢画画"])
    results = acme.search(query, subject="ada", explain=True)["results"]
    assert len(results) == 3
    assert [r["content"][:2] for r in results if "speaker" in r["explanation"]["factors"]] == named


def test_the_words_that_make_a_chinese_question_do_not_outweigh_its_topic(acme):
    store(acme, [*OTHERS, *WANTED.values()])
    assert texts(acme, "请问他有没有猫")[0] == "我养了一只猫"


def test_a_paraphrase_another_language_and_an_inflection_come_first(acme):
    wanted = {
        "我妻子的名字": "我老婆叫小雨",
        "which instrument do I play?": "我会拉大提琴",
        "Москва": "Я живу в Москве",
        "قهوة": "أحب القهوة",
        "¿qué coche conduzco?": "Drives an old Toyota",
    }
    others = [text for text in EVERYDAY if "cello" not in text]
    store(acme, dict.fromkeys([*OTHERS, *others, *wanted.values()]))
    assert {query: next(iter(texts(acme, query)), None) for query in wanted} == wanted


@pytest.mark.parametrize(
    ("words", "text"),
    [
        ("IT", "Works in IT for the UN"),
        ("UN", "Works in IT for the UN"),
        ("MIT", "I studied at MIT"),
        ("mit", "I studied at MIT"),
        ("москва", "Я живу в Москве"),
        ("قهوة", "أحب القهوة"),
        ("Katze", "Ich habe zwei Katzen und wohne mit ihnen"),
        # Each is a stop word of another language.
        ("war", "My grandfather fought in the war"),
        ("Tier", "Das Tier ist in der Küche, also schläft es"),
        ("also", "Das Tier ist in der Küche, also schläft es"),
        ("目的", "旅行の目的は温泉です"),
    ],
)
def test_the_word_filter_knows_capitals_stems_and_each_languages_stop_words(acme, words, text):
    store(acme, [text, "I think it is on the shelf", "Ich war gestern mit ihr im Kino"])
    with acme.scope():
        assert [each.content for each in Memory.objects.filter(containing_words(words))] == [text]


@pytest.mark.parametrize(
    ("content", "query"),
    [
        ("Ich habe seit Jahren eine schwere Erdnussallergie", "Darf ich heute Erdnüsse essen?"),
        ("Meine Haftpflichtversicherung läuft im Mai aus", "Welche Versicherungen habe ich?"),
        ("Mein Wohnungsschlüssel liegt bei der Nachbarin", "Wo ist der Schlüssel geblieben?"),
        ("Mein Zahnarzttermin ist verschoben", "Termin"),
        ("Der Mietvertrag ist unterschrieben", "Wo habe ich den Vertrag?"),
        ("Ich habe eine Waschmaschinenreparatur bestellt", "Reparatur"),
    ],
)
def test_a_word_finds_a_compound_that_starts_or_ends_with_it(acme, content, query):
    memory = acme.remember(content, subject="ada")
    [hit] = acme.search(query, subject="ada", explain=True)["results"]
    assert (hit["id"], hit["explanation"]["words"] > 0) == (memory["id"], True)
