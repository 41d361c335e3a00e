"""What a sheet shows but does not store in each cell: merged cells and formulas."""

import zipfile

import openpyxl
import pytest
import xlsxwriter

import relpipe
from helpers import rows, run

TABLE = [["id", "size", "label"], [1, 5, "gold"], [2, 6, None], [3, 7, None], [4, 8, "tin"], [5, 9, None]]


def sheet_of(path, cells, merged=(), corner=(0, 0)):
    book = openpyxl.Workbook()
    for row, values in enumerate(cells, 1 + corner[0]):
        for column, value in enumerate(values, 1 + corner[1]):
            book.active.cell(row, column, value)
    for each in merged:
        book.active.merge_cells(each)
    book.save(path)
    return path


def open_document(path, lines):
    spaces = " ".join(
        f'xmlns:{it}="urn:oasis:names:tc:opendocument:xmlns:{it}:1.0"' for it in ("office", "table", "text")
    )
    body = "".join(
        it if it.startswith("<table:table-row") else f"<table:table-row>{it}</table:table-row>" for it in lines
    )
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f'<office:document-content {spaces}><office:body><office:spreadsheet><table:table table:name="Sheet1">'
            f"{body}</table:table></office:spreadsheet></office:body></office:document-content>",
        )
    return path


def cell(text, attributes=""):
    return f'<table:table-cell office:value-type="string" {attributes}><text:p>{text}</text:p></table:table-cell>'


@pytest.mark.parametrize(("corner", "merged"), [((0, 0), "C2:C4"), ((2, 1), "D4:D6")])
def test_a_merged_value_is_that_of_each_of_its_rows(corner, merged, tmp_path):
    path = sheet_of(tmp_path / "t.xlsx", TABLE, [merged], corner)
    assert rows(path, "select id, label from t") == [(1, "gold"), (2, "gold"), (3, "gold"), (4, "tin"), (5, None)]


def test_a_merged_title_or_total_is_no_value(tmp_path):
    cells = [
        ["Members of 2024"],
        ["id", "kind", "size"],
        *([at, "ab"[at % 2], 5] for at in range(4)),
        ["Total", None, 20],
    ]
    path = sheet_of(tmp_path / "t.xlsx", cells, ["A1:C1", "A7:B7"])
    assert rows(path, "from t") == [(at, "ab"[at % 2], 5) for at in range(4)]


def test_merged_cells_and_formulas_of_an_open_document(tmp_path):
    lines = [
        cell("id") + cell("label"),
        cell("1") + cell("gold", 'table:number-rows-spanned="2"'),
        cell("2") + "<table:covered-table-cell/>",
        cell("3") + '<table:table-cell table:formula="of:=[.B2]"/>',
        '<table:table-row table:number-rows-repeated="1048000"><table:table-cell table:number-columns-repeated="1024"/>'
        "</table:table-row>",
    ]
    path = open_document(tmp_path / "t.ods", lines)
    assert rows(path, "from t") == [(1, "gold"), (2, "gold"), (3, None)]
    assert "1 formula with no stored result, the first in B4" in relpipe.schema(path).warnings[0]


def test_formulas_that_were_never_computed_are_named_even_where_the_run_fails(tmp_path):
    path = sheet_of(tmp_path / "t.xlsx", [TABLE[0], *([at, at, f'=IF(B{at}>3,"a","b")'] for at in range(2, 8))])
    result = run("classify", path, "label")
    assert result.exit_code == 1 and "6 formulas with no stored result, the first in C2" in result.stderr


@pytest.mark.parametrize(("stored", "read"), [((0, 0), [None, None]), ((0, 4), [0, 4])])
def test_the_zeros_that_a_library_stores_for_all_formulas_are_no_results(stored, read, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["id", "twice"])
        for at, value in enumerate(stored):
            sheet.write_number(at + 1, 0, 2 * at)
            sheet.write_formula(at + 1, 1, f"=2*A{at + 2}", None, value)
    assert rows(tmp_path, "select twice from t") == [(it,) for it in read]
    assert bool(relpipe.schema(tmp_path).warnings) == (None in read)


@pytest.mark.parametrize("stray", ["Z1048576", "XFD1048576"])
def test_a_far_stray_cell_is_named(stray, tmp_path):
    book = openpyxl.load_workbook(sheet_of(tmp_path / "t.xlsx", TABLE))
    book.active[stray].number_format = "0.0"  # a format alone is no value
    book.save(tmp_path / "t.xlsx")
    assert len(rows(tmp_path, "from t")) == 5
    book.active[stray] = "x"
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(relpipe.DataError, match=f"t.xlsx unpacks to more than 1 GB.* reaches to {stray},"):
        relpipe.schema(tmp_path)


@pytest.mark.parametrize("form", ["xlsx", "ods"])
def test_one_long_text_in_very_many_cells_is_refused(form, tmp_path):
    path, text = tmp_path / f"t.{form}", "x" * 30_000
    if form == "ods":
        open_document(path, [f'<table:table-row table:number-rows-repeated="40000">{cell(text)}</table:table-row>'])
    else:
        with xlsxwriter.Workbook(path) as book:
            book.add_worksheet().write_column(0, 0, [text] * 40_000)
    with pytest.raises(relpipe.DataError, match=f"t.{form} unpacks to more than 1 GB.*repeats long texts"):
        relpipe.schema(path)
