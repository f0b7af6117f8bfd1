from datetime import UTC, date, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memgov.text.dates import named_period

TODAY = date(2027, 3, 3)  # a Wednesday

# The first and the last day, with queries that name that period and ask for nothing else.
RECAPS = {
    ("2027-03-02", "2027-03-02"): """what did I say yesterday? | what happened last night
        | remind me what I was up to yesterday
        | 昨天我说了啥 | 昨天我們聊了什麼？ | ¿Qué te dije ayer? | Was habe ich gestern gesagt?
        | Qu’est-ce que j’ai dit hier ? | O que eu disse ontem? | Cosa ho detto ieri?
        | Что я говорил вчера? | 昨日何を話しましたか | 昨日私は何と言いましたか？
        | 어제 내가 뭐라고 했지? | 어제 무슨 얘기 했어요? | qué dije el 2027-03-02""",
    ("2027-03-01", "2027-03-01"): """the day before yesterday | two days ago | 前天 | anteayer
        | vorgestern | avant-hier | l'altro ieri | позавчера | 一昨日 | 그저께 | last Monday
        | el lunes pasado | letzten Montag | lundi dernier | в прошлый понедельник""",
    ("2027-02-26", "2027-02-26"): """5 days ago | 五天前 | hace cinco días | vor fünf Tagen
        | il y a cinq jours | cinco dias atrás | cinque giorni fa | пять дней назад | ５日前
        | 5일 전에 | last Friday | в прошлую пятницу | sexta-feira passada""",
    ("2027-02-22", "2027-02-28"): """what did we talk about last week | la semana pasada
        | ¿De qué hablamos la semana pasada? | 上周我们聊了什么 | Worüber haben wir letzte Woche
        gesprochen? | De quoi avons-nous parlé la semaine dernière ? | na semana passada
        | Di cosa abbiamo parlato la settimana scorsa? | О чём мы говорили на прошлой неделе?
        | 先週 | 지난주에 무슨 일이 있었어? | 지난 주""",
    ("2026-12-19", "2027-01-31"): """what did I tell you two months ago | 2 months ago | 两个月前
        | a couple of months ago | hace dos meses | vor zwei Monaten | il y a deux mois
        | há dois meses | due mesi fa | два месяца назад | 2ヶ月前 | 二か月前
        | 두 달 전 | 2개월 전""",
    ("2027-02-17", "2027-03-03"): """what have I said recently? | 我最近说了什么 | últimamente
        | in letzter Zeit | récemment | recentemente | di recente | недавно | 先日 | 최근에
        | in the last two weeks""",
    ("2027-02-28", "2027-03-03"): """the past three days | 最近三天 | en los últimos 3 días
        | in den letzten drei Tagen | за последние три дня""",
    ("2025-03-04", "2025-03-04"): """4 March 2025 | March 4th, 2025 | 2025年3月4日 | 2025년 3월 4일
        | el 4 de marzo de 2025 | am 4. März 2025 | le 4 mars 2025 | 4 de março de 2025
        | il 4 marzo 2025 | 4 марта 2025 года | 2025年三月四日""",
    ("2026-05-05", "2026-05-05"): "May 5 | 5 may | what was said on 5 may | 5月5号 | 5 мая",
    ("2026-06-01", "2026-06-30"): """in June | en junio | im Juni | en juin | em junho | a giugno
        | в июне | 6月 | 六月份 | 6월에""",
    ("2026-01-01", "2026-01-31"): "in January last year | 去年1月 | en enero del año pasado",
    ("2024-01-01", "2024-12-31"): "in 2024 | en 2024 | nel 2024 | в 2024 году | 2024年 | 2024년",
}
NO_PERIOD = """May I march on? | you may have a second | the sun is out | a | wait a second | 42
    | 2 may be enough | we march 5 miles | me gusta el mar | en mar abierto | the port of Mar del
    Plata | sum it up in 2000 words | a key of 2048 bits | in Jan's house | ich wohne hier
    | Wie geht's dir hier? | il y a 2 m de câble | un amigo de Marco | do it now | mañana
    | the last week of term | 03/04/2026 | version 1.2.3 | 1.5 years ago
    | forty-two days ago | 以前天天跑步 | 日本月饼 | 如今年轻人 | 离我最近的咖啡店 | 我喜欢五月天
    | 프로젝트 시작일 | 5일 전용 상품 | 7 sets of 10 | a long time ago | non ci vado mai"""


def each(listed):
    return [" ".join(query.split()) for query in listed.split("|")]


def read(query):
    return named_period(query, today=TODAY, zone=UTC)


@pytest.mark.parametrize(
    ("query", "days"), [(query, days) for days, listed in RECAPS.items() for query in each(listed)]
)
def test_a_period_is_read_in_each_language(query, days):
    found = read(query)
    assert (str(found.start.date()), str(found.end.date() - timedelta(1))) == days
    assert found.is_alone


@pytest.mark.parametrize("query", each(NO_PERIOD))
def test_ordinary_words_name_no_period(query):
    assert read(query) is None


@pytest.mark.parametrize(
    ("query", "rest"),
    [
        ("What did Ada eat Yesterday?", "What did Ada eat ?"),
        ("the war yesterday", "the war"),
        ("¿Qué comí la semana pasada?", "¿Qué comí ?"),
        ("Où ai-je mangé hier ?", "Où ai-je mangé ?"),
        ("昨天我吃了啥", "我吃了啥"),
        ("昨日何を食べましたか", "何を食べましたか"),
        ("어제 뭐 먹었지?", "뭐 먹었지?"),
        ("notes of the 5 May meeting", "notes of the 5 May meeting"),
    ],
)
def test_a_question_with_a_topic_keeps_it(query, rest):
    found = read(query)
    assert (" ".join(found.rest.split()), found.is_alone) == (rest, False)


def test_only_the_ends_of_a_long_query_are_read():
    filler = "The quarter went well. " * 600
    assert read(f"{filler} We met on 4 March 2025. {filler}") is None
    assert read(f"{filler} What did I say yesterday?").start.date() == date(2027, 3, 2)


WORDS = "0 1 31 999 2024 may de 月 年 前 전 ago years last hace días 十 一 ß İ ٣ ² - . in"


@settings(derandomize=True, max_examples=500, deadline=None)
@given(st.lists(st.sampled_from([*WORDS.split(), " ", " "]) | st.text(max_size=2)).map("".join))
def test_any_text_gives_no_period_or_one_that_is_not_empty(text):
    found = read(text)
    assert found is None or found.start < found.end
