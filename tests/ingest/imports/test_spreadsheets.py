from datetime import datetime

import pytest

from memgov.core.errors import InvalidError
from tests.ingest.imports.reading import opened, read, workbook

HEADER = "content,subject,importance,protected,created_at"
ROW = '"Café, no sugar",17,0.6,true,2026-03-14'
CLEAN = {
    "content": "Café, no sugar",
    "subject": "17",
    "importance": 0.6,
    "protected": True,
    "created_at": "2026-03-14T00:00:00",
}


@pytest.mark.parametrize(
    "text",
    [
        f"{HEADER}\n{ROW}",
        f"\ufeff{HEADER}\r\n{ROW}\r\n",
        f"{HEADER}\r{ROW}\r",
        f"Memories\nExported by Ada, in March\n\n{HEADER}\n,,,,\n{ROW}\n\n",
        f"{HEADER},,\n{ROW},,\n{HEADER}",
        f",{HEADER}\n,{ROW}",
        "sep=;\nMemory;User ID;IMPORTANCE;Protected;Created\nCafé, no sugar;17;0,6;JA;14.03.2026",
        f"{HEADER.replace(',', chr(9))}\nCafé, no sugar\t17\t60%\tYes\t3/14/2026",
        ' Text , Subject, Importance, Protected, Date\n"Café, no sugar", 17 , .6, 1, 14 Mar 2026',
    ],
)
def test_a_table_as_people_save_it_reads_like_a_clean_one(text):
    assert read(text) == [CLEAN]


def test_a_title_that_could_be_a_heading_is_not_taken_for_the_header():
    assert list(opened("Notes\nRemark;Date\nTea;2026-03-14").mapping) == ["Remark", "Date"]


def test_a_single_column_keeps_its_commas():
    assert read("content\nTea, no sugar") == [{"content": "Tea, no sugar"}]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_refused_until_it_is_named(encoding):
    data = f"{HEADER}\n{ROW}".encode(encoding)
    with pytest.raises(InvalidError, match=r"encoding.*UTF-8"):
        read(data)
    assert read(data, encoding=encoding) == [CLEAN]


def test_a_quote_that_is_never_closed_refuses_the_file_before_its_first_row():
    records = opened("content\n" + "Fine\n" * 50 + '"Open\nMore').records
    with pytest.raises(InvalidError, match="line 52 has a stray quote"):
        next(records)


def test_a_row_is_refused_by_itself_and_known_by_its_first_line():
    source = opened('content,subject\n"Two\r\nlines",u\nTea, no sugar,u\nFine,#REF!')
    (first, two_lines, _), (second, split, _), (third, error, _) = source.records
    assert (first, second, third, two_lines["content"]) == (2, 4, 5, "Two\nlines")
    assert "3 cells under 2 headings" in split.detail
    assert "subject: The cell holds the spreadsheet's error" in error.detail


def test_a_footer_does_not_become_a_memory_that_everyone_is_shown():
    text = "content,subject,importance\nTea,\nTotal,,0.8\nPage 1 of 1"
    shared, total, footer = read(text, tenant_wide=True)
    assert shared == {"content": "Tea"}
    assert "totals" in total
    assert "ends before its subject" in footer


def test_an_unknown_column_is_kept_but_never_taken_for_no_subject():
    assert read("id,text,user\n1,Tea,u")[0]["metadata"] == {"id": "1"}
    with pytest.raises(InvalidError, match='which of "Client" is the subject'):
        read("text,Client\nTea,u")
    expected = [{"content": "Tea", "subject": "u"}]
    assert read("text,Client\nTea,u", columns={"client": "subject"}) == expected
    assert read("text,Client\nTea,x", columns={"Client": "ignore"}, subject="u") == expected


def dates(*texts, **options):
    rows = read("content;created_at\n" + "".join(f"x;{text}\n" for text in texts), **options)
    return [row if isinstance(row, str) else row["created_at"] for row in rows]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2026/3/4 9:30", "2026-03-04T09:30:00"),
        ("March 4th, 2026 9:30 PM", "2026-03-04T21:30:00"),
        ("04-Mar-2026", "2026-03-04T00:00:00"),
        ("2026年3月4日", "2026-03-04T00:00:00"),
        ("2026-03-04 09:30 GMT+2", "2026-03-04T09:30:00+02:00"),
        ("2026-03-04 09:30:00 UTC", "2026-03-04T09:30:00+00:00"),
        ("1772616600000", "2026-03-04T09:30:00+00:00"),
        ("4/4/2026 9:30 pm", "2026-04-04T21:30:00"),
    ],
)
def test_a_date_that_has_one_interpretation_needs_no_option(text, expected):
    assert dates(text) == [expected]


@pytest.mark.parametrize(
    "text", ["March 2026", "4 March", "46085", "31/02/2026", "2026-03-04 9:30 CST", "Wed 3/4/2026"]
)
def test_no_part_of_a_date_is_guessed(text):
    assert dates(text)[0].startswith("created_at: ")


def test_the_order_of_day_and_month_comes_from_the_whole_file_or_from_the_user():
    assert dates("03/04/2026", "25/04/2026")[0].startswith("2026-04-03")
    assert dates("03/04/2026", "04/25/2026")[0].startswith("2026-03-04")
    assert dates("25/03/26", date_order="ymd")[0].startswith("2025-03-26")
    with pytest.raises(InvalidError, match=r"dmy \(3 April 2026\) or mdy \(4 March 2026\)"):
        dates("03/04/2026")
    with pytest.raises(InvalidError, match="ambiguous"):
        dates("25/03/26")
    with pytest.raises(InvalidError, match="different orders"):
        dates("25/04/2026", "04/25/2026")


def test_dotted_dates_have_the_day_first_unless_the_file_or_the_user_says_otherwise():
    assert dates("03.04.2026", "3.4.26") == ["2026-04-03T00:00:00"] * 2
    assert dates("03.04.2026", "04.25.2026")[0].startswith("2026-03-04")
    assert dates("03.04.2026", date_order="mdy")[0].startswith("2026-03-04")
    with pytest.raises(InvalidError, match="ambiguous"):
        dates("03.04.2026", "03/04/2026")


def test_a_workbook_reads_like_its_csv_from_the_sheet_that_has_the_header():
    row = ["Café, no sugar", 17, 0.6, True, datetime.fromisoformat("2026-03-14")]
    data = workbook(About=[["Read me"]], Data=[["Export"], [], HEADER.split(","), row])
    assert read(data) == [CLEAN]
    assert 'not "About"' in opened(data).warnings[-1]
    with pytest.raises(InvalidError, match='has "About", "Data"'):
        read(data, sheet="Other")


def test_a_formula_that_was_never_calculated_refuses_its_row():
    data = workbook(Data=[["content", "Sum"], ["=1+1", 2], ["Two", "=1+1"], ["Three", 3]])
    first, second, third = read(data, subject="ann")
    assert 'under "content" is a formula with no calculated value' in first
    assert ('under "Sum"' in second, third["content"]) == (True, "Three")
    assert read(data, subject="ann", columns={"Sum": "ignore"})[1]["content"] == "Two"


@pytest.mark.parametrize(
    ("second", "options"),
    [
        ("ben", {"columns": {"column 1": "subject", "column 2": "content"}}),
        ("ben", {"columns": {"ann": "subject", "Likes tea": "content"}, "no_header": True}),
        ("ann", {"columns": {"ann": "subject", "Likes tea": "content"}}),
    ],
)
def test_a_sheet_with_no_header_keeps_its_first_row(second, options):
    rows = [["ann", "Likes tea"], [second, "Rows on Sundays"]]
    expected = [{"subject": subject, "content": content} for subject, content in rows]
    assert read("\n".join(map(",".join, rows)), **options) == expected
    assert read(workbook(Data=rows), **options) == expected


def test_one_column_of_sentences_needs_no_header_and_a_doubtful_header_is_named():
    assert read("Prefers aisle seats\nKeeps bees\n")[0] == {"content": "Prefers aisle seats"}
    [warning] = opened("Remark\nKeeps bees\n", columns={"Remark": "content"}).warnings
    assert "Line 1 is taken as the header" in warning


@pytest.mark.parametrize(
    ("data", "cause"),
    [(workbook(Data=[["content"]])[:900], "damaged"), (b"\xd0\xcf\x11\xe0", "Save it as .xlsx")],
    ids=["cut short", "xls"],
)
def test_what_is_no_workbook_is_refused(data, cause):
    with pytest.raises(InvalidError, match=cause):
        read(data, "m.xlsx")


def test_a_merged_cell_holds_its_value_in_every_row_that_it_spans():
    rows = [["Notes"], ["User ID", "Memory", "Tags"], ["eve", "Tea", "diet"], [None, "Jam"]]
    rows += [[], [None, "Figs"], [None, "Nobody's"], ["bo", "Rye"]]
    *eves, nobodys, bos = read(workbook("A1:C1", "A3:A6", "C3:C4", Data=rows))
    assert eves == [
        {"subject": "eve", "content": "Tea", "tags": ["diet"]},
        {"subject": "eve", "content": "Jam", "tags": ["diet"]},
        {"subject": "eve", "content": "Figs"},
    ]
    assert "subject is empty" in nobodys
    assert bos == {"subject": "bo", "content": "Rye"}


@pytest.mark.parametrize(
    "data",
    ["text,user\nTea, \nJam,eve", workbook(Data=[["text", "user"], ["Tea"], ["Jam", "eve"]])],
    ids=["csv", "xlsx"],
)
def test_an_empty_subject_among_others_is_refused_until_the_user_says_whose_it_is(data):
    refused, eves = read(data)
    assert ("--subject" in refused, "--tenant-wide" in refused) == (True, True)
    assert read(data, subject="bo") == [{"content": "Tea", "subject": "bo"}, eves]
    assert read(data, tenant_wide=True) == [{"content": "Tea"}, eves]


def test_a_subject_column_that_is_empty_throughout_gets_a_warning():
    source = opened("content,subject\nTea,")
    assert [record.fields for record in source.records] == [{"content": "Tea"}]
    assert "every user is shown" in source.warnings[0]


GERMAN = [
    "Kunde;Notiz;Datum;Wichtigkeit;Kategorie",
    "eve;Tee, kein Zucker;03.04.2026;0,6;Essen",
    "bo;Kaffee; schwarz;04.04.2026;0,5;Essen",
    "bo;Radelt;05.04.2026;0,4;Sport",
]


@pytest.mark.parametrize("kind", ["csv", "xlsx"])
@pytest.mark.parametrize(
    "title", ["Kundennotizen Export;;;;", "Export, April", "Notes;;;;", "Export;Stand April;;;"]
)
def test_headings_in_another_language_are_found_under_a_title(title, kind):
    lines = [title, *GERMAN]
    data = "\n".join(lines) if kind == "csv" else workbook(Data=[n.split(";") for n in lines])
    with pytest.raises(InvalidError, match='Choose which of "Kunde", "Notiz", "Datum"'):
        read(data)
    first, split, _ = read(data, columns={"Kunde": "subject", "notiz": "content"})
    assert (first["subject"], first["content"]) == ("eve", "Tee, kein Zucker")
    assert "6 cells under 5 headings" in split


def test_the_headings_that_the_user_names_choose_the_sheet_and_the_header():
    data = workbook(About=[["Notes"]], Data=[["Date", "April"], ["Kunde", "Notiz"], ["eve", "Tee"]])
    columns = {"Kunde": "subject", "Notiz": "content"}
    assert read(data, columns=columns) == [{"subject": "eve", "content": "Tee"}]


@pytest.mark.parametrize("separator", ",;\t|")
def test_a_title_that_is_also_a_heading_is_not_taken_for_the_header(separator):
    data = "Notes\nRemark,Client\nTea,u-17\nCoffee,u-18\n".replace(",", separator)
    with pytest.raises(InvalidError, match='"Remark", "Client"'):
        read(data)
    mapped = read(data, columns={"Remark": "content", "Client": "subject"})
    assert mapped[0] == {"content": "Tea", "subject": "u-17"}


def test_one_column_keeps_the_separators_in_its_texts():
    assert read("Notes\nTea, no sugar\nCoffee, black\n")[0] == {"content": "Tea, no sugar"}
    assert read("Notes\na|b\nc|d\n", columns={"Notes": "content"})[0] == {"content": "a|b"}
    assert read('Notes\n"Owes 1,000"\n"Paid 2,500"\n')[0] == {"content": "Owes 1,000"}
