"""A file as people save it gives the same table as a clean one, or a message that names the cause."""

import datetime
import gzip

import pandas as pd
import pytest

import relpipe
from helpers import kinds, rows, write

CLEAN = """id,city,joined,income,active
1,Zoë,2021-03-14,1234.5,true
2,Oslo,2021-11-02,980,false
3,Zoë,2022-01-25,15300.75,true
4,"Lyon, FR",2022-07-09,-3.25,false
"""
EXPECTED = [
    (1, "Zoë", datetime.datetime(2021, 3, 14), 1234.5, True),
    (2, "Oslo", datetime.datetime(2021, 11, 2), 980, False),
    (3, "Zoë", datetime.datetime(2022, 1, 25), 15300.75, True),
    (4, "Lyon, FR", datetime.datetime(2022, 7, 9), -3.25, False),
]
SEMICOLONS = CLEAN.replace(",", ";").replace("Lyon;", "Lyon,")


def with_dates(pattern):
    text = SEMICOLONS
    for row in EXPECTED:
        text = text.replace(f"{row[2]:%Y-%m-%d}", format(row[2], pattern))
    return text


SAME = {
    "semicolons": SEMICOLONS,
    "tabs": SEMICOLONS.replace(";", "\t"),
    "bars": SEMICOLONS.replace(";", "|"),
    "decimal commas": SEMICOLONS.replace(".", ","),
    "thousands points": SEMICOLONS.replace(".", ",").replace("1234", "1.234").replace("15300", "15.300"),
    "thousands commas": SEMICOLONS.replace("1234", "1,234").replace("15300", "15,300"),
    "thousands spaces": SEMICOLONS.replace(".", ",").replace("1234", "1\xa0234"),
    "currency": SEMICOLONS.replace("1234", "$1,234").replace("980", "$980"),
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "cp1252": CLEAN.encode("cp1252"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "separate accents": CLEAN.replace("ë", "e\u0308", 1),
    "title": "Customers\n\n" + CLEAN,
    "padded title": "Customers,,,,\nAs of May,2024,,,\n,,,,\n" + CLEAN,
    "sep line": "sep=;\n" + SEMICOLONS,
    "empty rows": CLEAN.replace("\n2", "\n\n  \n,,\n2") + ",,,,\n\n",
    "units": CLEAN.replace("active\n", "active\n-,,,EUR,\n"),
    "totals": CLEAN + "Total,,,17512,\n",
    "padding": SEMICOLONS.replace(";", " ; ").replace('"', ""),
    "space before a quote": CLEAN.replace(",", ", ").replace("Lyon, ", "Lyon,"),
    "header case": CLEAN.replace("id,city", "ID , City"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "whole numbers with a point": CLEAN.replace("\n1,", "\n1.0,").replace("true", "TRUE"),
    **{
        f"dates as {each}": with_dates(each)
        for each in ("%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%Y/%m/%d", "%d %b %Y", "%B %d, %Y")
    },
}


@pytest.mark.parametrize("variant", SAME)
def test_the_same_table_comes_out(variant, tmp_path):
    assert rows(write(tmp_path, t_csv=SAME[variant]), "select id, city, joined, income, active from t") == EXPECTED


@pytest.mark.parametrize("name", ["t.asc", "t.txt", "t.TSV", "t.dat", "t.csv.gz"])
def test_any_usual_ending_is_read_and_other_files_are_passed_over(name, tmp_path):
    write(
        tmp_path,
        README_txt="About this data.\nIt was made, by hand, in May.\nAsk first.\n",
        logo_png=b"\x89PNG",
        meta_json='{\n"a": 1}',
    )
    (tmp_path / name).write_bytes(gzip.compress(CLEAN.encode()) if name.endswith("gz") else CLEAN.encode())
    assert [table.name for table in relpipe.schema(tmp_path).tables] == ["t"]
    assert rows(tmp_path / name, "from t") == EXPECTED


def test_missing_markers_are_missing_among_numbers_and_words_among_words(tmp_path):
    write(tmp_path, t_csv="country,size\nNA,1.5\nFR,NA\nNA,?\n,\nFR,\nDE,#DIV/0!\n")
    assert rows(tmp_path, "from t") == [("NA", 1.5), ("FR", None), ("NA", None), ("FR", None), ("DE", None)]


def test_a_late_value_retypes_the_whole_column_and_a_hash_is_no_comment(tmp_path):
    write(tmp_path, t_csv="code,size,note\n" + "7,1,x\n" * 40_000 + "007,1.6,y\n#8,2,z\n")
    assert rows(tmp_path, "select code, size, count(*) from t group by all order by all") == [
        ("#8", 2, 1),
        ("007", 1.6, 1),
        ("7", 1, 40_000),
    ]


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("a,b\n1,x\n2,y\n3,z,extra\n", "t.csv, line 4 has 3 fields where the header has 2"),
        ("Title\n\na,b\n1,x\n2\n3,z\n4,w\n", "t.csv, line 5 has 1 field where the header has 2"),
        ('a,b\n1,"x\n2,y\n3,z\n', "t.csv, line 2 has a quote that is not closed"),
        ("a,b\n1,x,9\n2,y,8\n3,z,7\n", "t.csv, line 2 has 3 fields where the header has 2"),
        ("a,b,c\n1,x\n2,y\n3,z\n", "t.csv, line 2 has 2 fields where the header has 3"),
    ],
)
def test_a_row_that_does_not_fit_is_named_and_never_dropped(text, says, tmp_path):
    with pytest.raises(relpipe.DataError, match=says):
        relpipe.schema(write(tmp_path, t_csv=text))


@pytest.mark.parametrize(
    ("column", "says", "setting", "first"),
    [
        (
            ["01/02/2024", "03/04/2024"],
            "day first or month first",
            '{ kind = "date", format = "%d/%m/%Y" }',
            datetime.datetime(2024, 2, 1),
        ),
        (["1,234", "980"], "may mark decimals or not", '{ kind = "number", decimal = "," }', 1.234),
        (["1,234", "980"], "may mark decimals or not", '{ kind = "number", decimal = "." }', 1234),
    ],
)
def test_an_ambiguous_column_is_named_and_the_schema_file_settles_it(column, says, setting, first, tmp_path):
    pd.DataFrame({"id": [1, 2], "x": column}).to_csv(tmp_path / "t.csv", index=False)
    schema = relpipe.schema(tmp_path)
    assert says in schema.warnings[0] and kinds(schema, "t")["x"] == "ignored"
    write(tmp_path, relpipe_toml=f"version = 1\n[tables.t.columns]\nx = {setting}")
    assert rows(tmp_path, "select x from t")[0] == (first,)


def test_another_column_of_the_file_settles_an_ambiguous_one(tmp_path):
    write(tmp_path, t_csv="start;end;price;count\n01/02/2024;25/02/2024;1,5;1.234\n03/04/2024;05/04/2024;2,25;12\n")
    assert rows(tmp_path, "select start, count from t")[0] == (datetime.datetime(2024, 2, 1), 1234)


def test_a_stray_word_among_numbers_is_reported(tmp_path):
    schema = relpipe.schema(write(tmp_path, t_csv="id,size\n1,1.5\n2,2.5\n3,about 4\n4,3.5\n"))
    assert '"about 4", read as missing' in schema.warnings[0] and kinds(schema, "t")["size"] == "number"


def test_a_list_without_a_header_keeps_its_first_row(tmp_path):
    write(tmp_path, t_txt="1 2\n2  3\n3 1\n")
    assert rows(tmp_path, "from t") == [(1, 2), (2, 3), (3, 1)]
    assert "no header" in relpipe.schema(tmp_path).warnings[0]


def test_another_encoding_is_read_when_named(tmp_path):
    assert rows(
        write(tmp_path, t_csv="id,city\n1,Москва\n".encode("cp1251")), "select city from t", encoding="cp1251"
    ) == [("Москва",)]


@pytest.mark.parametrize(
    "spelled",
    ["-$12.50", "$-12.50", "- $ 12.50", "(12.50)", "($12.50)", "$(12.50)", "\u221212.50", "\u2212$12.50", "12.50-"],
)
def test_each_way_to_mark_a_negative_number(spelled, tmp_path):
    write(tmp_path, t_csv=f'id,x\n1,{spelled}\n2,"$1,003.25"\n3,{spelled}\n')
    assert rows(tmp_path, "select x from t") == [(-12.5,), (1003.25,), (-12.5,)]
    assert relpipe.schema(tmp_path).warnings == ()


def test_parentheses_are_a_minus_only_among_other_numbers(tmp_path):
    write(tmp_path, t_csv="area;gain;sum\n(212);(25);(1.200,50 €)\n(415);7;3,5 €\n")
    assert rows(tmp_path, "from t") == [("(212)", -25, -1200.5), ("(415)", 7, 3.5)]


@pytest.mark.parametrize(("one", "other", "declared"), [("50%", "0.5", [50, 0.5]), ("$3", "€4", [3, 4])])
def test_a_column_in_two_units_is_not_used_until_it_is_declared(one, other, declared, tmp_path):
    schema = relpipe.schema(write(tmp_path, t_csv=f"id,x\n1,{one}\n2,{other}\n"))
    assert all(each in schema.warnings[0] for each in (one, other, "different units"))
    assert kinds(schema, "t")["x"] == "ignored"
    write(tmp_path, relpipe_toml='version = 1\n[tables.t.columns]\nx = "number"')
    assert [x for (x,) in rows(tmp_path, "select x from t")] == declared


def test_a_unit_sign_that_some_cells_omit_is_one_unit(tmp_path):
    write(tmp_path, t_csv="share,price\n50%,$3\n0,0.5\n45,$0.25\n")
    assert rows(tmp_path, "from t") == [(50, 3), (0, 0.5), (45, 0.25)]


def test_the_century_of_a_two_digit_year_is_fixed_and_said(tmp_path):
    write(tmp_path, t_csv="id,born\n1,25/03/68\n2,2/03/69\n3,2070-01-01\n")
    assert rows(tmp_path, "select year(born) from t") == [(2068,), (1969,), (2070,)]
    [warning] = relpipe.schema(tmp_path).warnings
    assert '"t.born" has two-digit years' in warning and '"25/03/68" is in 2068' in warning
    assert relpipe.schema(tmp_path, ignore="t.born").warnings == ()
    write(tmp_path, relpipe_toml='version = 1\n[tables.t.columns]\nborn = { kind = "date", format = "%d/%m/%y" }')
    assert relpipe.schema(tmp_path).warnings == ()


@pytest.mark.parametrize(
    "footer",
    [
        ["Source: finance team,,,,"],
        ["Summe,,,17512 €,"],
        ["Total,,,17512,", "Exported by Ann,,,,", "* net of tax,,,,"],
    ],
)
def test_a_footer_is_left_out_and_each_of_its_rows_is_named(footer, tmp_path):
    write(tmp_path, t_csv=CLEAN + ",,,,\n" + "\n".join(footer))
    assert rows(tmp_path, "from t") == EXPECTED
    said = " ".join(relpipe.schema(tmp_path).warnings)
    assert all(f'"{line.partition(",")[0]}" is left out' in said for line in footer)


@pytest.mark.parametrize(
    ("first", "last", "warns"),
    [("", "7a,,,", True), ("", ",,see notes,", True), ("C", "Source: sales,,,", True), ("C", "C9,,,", False)],
)
def test_a_nearly_empty_last_row_that_may_be_data_is_kept(first, last, warns, tmp_path):
    write(tmp_path, t_csv="id,city,size,y\n" + "".join(f"{first}{at},Oslo,{at},a\n" for at in range(4)) + last)
    schema = relpipe.schema(tmp_path)
    assert schema.tables[0].rows == 5 and any("if it is a footer" in each for each in schema.warnings) == warns


@pytest.mark.parametrize(("count", "mark"), [(3, ""), (300, "\ufeff")])
def test_the_header_of_a_second_export_is_left_out_with_a_warning(count, mark, tmp_path):
    exports = [
        mark + "size,first name\n" + "".join(f"{at},Ann\n" for at in range(first, first + count))
        for first in (0, count)
    ]
    write(tmp_path, t_csv="".join(exports))
    assert rows(tmp_path, "from t") == [(at, "Ann") for at in range(2 * count)]
    [warning] = relpipe.schema(tmp_path).warnings
    assert "repeats its header" in warning and "1 such row" in warning


@pytest.mark.parametrize(
    ("text", "count", "says"),
    [
        ("ann,red,x\nbo,red,y\ncy,blue,x\n", 3, "seems to have no header"),
        ("1,2\n2,3\n1,2\n", 3, "seems to have no header"),
        ("ann,red\nbo,red\ncy,blue\n", 2, 'although it holds a value of its column ("red")'),
        ("id,word,tag\n1,word,tag\n2,dog,noun\n", 2, None),
    ],
)
def test_a_first_row_whose_values_recur_in_their_columns_is_not_lost_silently(text, count, says, tmp_path):
    schema = relpipe.schema(write(tmp_path, t_csv=text))
    assert schema.tables[0].rows == count
    assert [says in each for each in schema.warnings] == [True] * bool(says)


@pytest.mark.parametrize(
    ("data", "said"),
    [
        ("id,city\n1,Zürich\n".encode() + "2,Köln\n".encode("cp1252"), 'cp1252: line 2 has "1,ZÃ¼rich"'),
        ("id,city\n1,Омск\n".encode("cp1251"), 'cp1252: line 2 has "1,Îìñê"'),
        ("id,city\n1,東京\n".encode("shift_jis"), 'cp1252: line 2 has "1,“Œ‹ž"'),  # noqa: RUF001
        ("id,city\n1,Zürich\n".encode("utf-16"), 'utf-16: line 2 has "1,Zürich"'),
    ],
)
def test_a_file_that_is_not_read_as_utf_8_is_named_with_a_sample(data, said, tmp_path):
    [warning] = relpipe.schema(write(tmp_path, t_csv=data)).warnings
    assert warning.startswith("t.csv is not UTF-8") and said in warning and "--encoding" in warning


@pytest.mark.parametrize(("encoding", "named"), [("utf-8", None), ("utf-8-sig", None), ("cp949", "cp949")])
def test_utf_8_or_a_named_encoding_gives_no_warning(encoding, named, tmp_path):
    assert not relpipe.schema(write(tmp_path, t_csv="id,city\n1,한국\n".encode(encoding)), encoding=named).warnings


@pytest.mark.parametrize("later", [6, 7, 250])
@pytest.mark.parametrize("column", [0, 1, 2])
def test_ditto_marks_that_swallow_rows_are_named(later, column, tmp_path):
    cells = [[str(at), f"town{at % 7}", "ab"[at % 2]] for at in range(300)]
    cells[5][column] = cells[later][column] = '"'
    text = "id,city,label\n" + "".join(",".join(row) + "\n" for row in cells)
    said = f't.csv, line 7: a quote mark (") opens a cell that takes in the next {later - 5} line'
    assert any(said in each for each in relpipe.schema(write(tmp_path, t_csv=text)).warnings)


def test_ditto_marks_in_two_columns_are_named_in_the_error(tmp_path):
    with pytest.raises(relpipe.DataError, match=r'line 3 has 2 fields.*quote mark \("\) joins it to the lines up to 5'):
        relpipe.schema(write(tmp_path, t_csv='id,city,label\n1,a,x\n2,",y\n3,b,x\n4,c,"\n5,a,y\n'))


def test_addresses_and_prose_in_a_cell_are_no_rows(tmp_path):
    cells = [
        "1 Main St,\nSpringfield",
        "Dear all,\n\nwe met, talked, and left.\nYours,\nA",
        "a, b\nc, d\ne, f",
        "\nx\n",
    ]
    text = "id,note,label\n" + "".join(f'{at},"{cell}",a\n' for at, cell in enumerate(cells))
    assert not relpipe.schema(write(tmp_path, t_csv=text)).warnings


def test_zero_dates_of_a_mysql_export_are_blank(tmp_path):
    text = "id,seen\n1,2020-01-02\n2,0000-00-00\n3,0000-00-00\n4,2020-01-03\n"
    assert rows(write(tmp_path, t_csv=text), "select count(seen), day(max(seen)) from t") == [(2, 3)]
