"""A first pass over the XML of an .xlsx or .ods workbook, for what the library that reads the cells does not tell.

That is how large each sheet is, before memory is set aside for it, and which formulas have no stored value.
"""

import posixpath
import re
import zipfile
from array import array
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, reduce
from xml.etree import ElementTree
from xml.parsers import expat

Place = tuple[int, int]  # a row and a column, from 0
Range = tuple[Place, Place]

_CELL_BYTES = 64  # in memory, for each cell from A1 to the last one that is used, even if it is empty
_REFERENCE = re.compile(r"([A-Za-z]{1,3})([0-9]+)")


@dataclass
class Survey:
    """What one sheet holds."""

    lowest: Place = (0, 0)  # of the cells with a value
    rightmost: Place = (0, 0)
    text: int = 0  # characters, in which a text that the file stores once counts for each of its cells
    uncomputed: list[Place] = field(default_factory=list)  # formulas with no stored value
    merged: list[Range] = field(default_factory=list)

    @property
    def area_bytes(self) -> int:
        return (self.lowest[0] + 1) * (self.rightmost[1] + 1) * _CELL_BYTES

    def include(self, place: Place) -> None:
        if place > self.lowest:
            self.lowest = place
        if place[1] >= self.rightmost[1]:
            self.rightmost = place


def cell_name(place: Place) -> str:
    """Return the name that a spreadsheet gives a cell: (1, 26) is AA2."""
    letters, column = "", place[1] + 1
    while column:
        column, rest = divmod(column - 1, 26)
        letters = chr(ord("A") + rest) + letters
    return f"{letters}{place[0] + 1}"


def surveys(archive: zipfile.ZipFile) -> dict[str, Survey]:
    """Return the survey of each sheet by its name, or none for a format that is not XML."""
    members = {name.replace("\\", "/").lower(): name for name in archive.namelist()}
    if "content.xml" in members:
        reader = _OpenDocument()
        _parse(archive, members["content.xml"], reader.start, reader.end, reader.data)
        return reader.sheets
    if not {"xl/workbook.xml", "xl/_rels/workbook.xml.rels"} <= members.keys():
        return {}
    book, links = (
        ElementTree.fromstring(archive.read(members[it])) for it in ("xl/workbook.xml", "xl/_rels/workbook.xml.rels")
    )
    targets = {it.get("Id"): posixpath.join("/xl", it.get("Target", "")).lower() for it in links}
    lengths = _shared_lengths(archive, members.get("xl/sharedstrings.xml"))
    is_stale = any(it.get("fullCalcOnLoad") in ("1", "true") for it in book.iterfind("{*}calcPr"))
    found = {}
    for sheet in book.iterfind("{*}sheets/{*}sheet"):
        link = next((value for name, value in sheet.attrib.items() if name.endswith("}id")), None)
        if member := members.get(posixpath.normpath(targets.get(link, "")).replace("/xl/xl/", "/xl/").lstrip("/")):
            cells = _Worksheet(lengths)
            _parse(archive, member, cells.start, cells.end, cells.data)
            # Libraries that compute nothing store 0 for every formula, and ask the spreadsheet to compute on opening.
            cells.survey.uncomputed += cells.zeros if is_stale and not cells.has_results else []
            found[sheet.get("name", "")] = cells.survey
    return found


def _parse(
    archive: zipfile.ZipFile,
    member: str,
    start: Callable[[str, dict[str, str]], None],
    end: Callable[[str], None],
    data: Callable[[str], None],
) -> None:
    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler, parser.CharacterDataHandler = start, end, data
    with archive.open(member) as file:
        while block := file.read(2**20):
            parser.Parse(block)


@cache
def _local(tag: str) -> str:
    return tag.rpartition(":")[2]


@cache
def _column(letters: str) -> int:
    return reduce(lambda total, letter: total * 26 + ord(letter) - ord("A") + 1, letters.upper(), 0) - 1


def _shared_lengths(archive: zipfile.ZipFile, member: str | None) -> "array[int]":
    """Return the length of each text that cells name by its number."""
    lengths = array("q")

    def start(tag: str, attributes: dict[str, str]) -> None:
        if _local(tag) == "si":
            lengths.append(0)

    def data(text: str) -> None:
        if lengths:
            lengths[-1] += len(text)

    if member:
        _parse(archive, member, start, lambda tag: None, data)
    return lengths


class _Worksheet:
    """Follows the XML of one sheet of an .xlsx file."""

    def __init__(self, lengths: "array[int]") -> None:
        self.survey, self.zeros, self.has_results = Survey(), list[Place](), False
        self._lengths, self._row, self._column = lengths, -1, -1
        self._type, self._value, self._is_formula, self._in_value = "", "", False, False

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        tag = _local(tag)
        self._in_value = tag in ("v", "t")
        if tag == "c":
            named = _REFERENCE.match(attributes.get("r", ""))
            self._row, self._column = (int(named[2]) - 1, _column(named[1])) if named else (self._row, self._column + 1)
            self._type, self._value, self._is_formula = attributes.get("t", ""), "", False
        elif tag == "f":
            self._is_formula = True
        elif tag == "row":
            self._row, self._column = int(attributes.get("r", self._row + 2)) - 1, -1

    def data(self, text: str) -> None:
        if self._in_value and not self._value:
            self._value = text

    def end(self, tag: str) -> None:
        self._in_value = False
        if _local(tag) != "c":
            return
        place, value = (self._row, self._column), self._value
        if value or self._type in ("str", "inlineStr"):  # which may be the empty text
            self.survey.include(place)
        if self._type == "s" and value.isdecimal() and int(value) < len(self._lengths):
            self.survey.text += self._lengths[int(value)]
        if self._is_formula and value == "0":
            self.zeros.append(place)
        elif self._is_formula and (value or self._type == "str"):
            self.has_results = True
        elif self._is_formula:
            self.survey.uncomputed.append(place)


class _OpenDocument:
    """Follows the XML of an .ods file, in which one element may stand for many equal rows or cells."""

    def __init__(self) -> None:
        self.sheets: dict[str, Survey] = {}
        self._survey, self._row, self._column, self._rows, self._columns = Survey(), 0, 0, 1, 0

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        def number(name: str) -> int:
            return int(attributes.get(f"table:number-{name}", 1))

        if tag == "table:table":
            self._survey, self._row = self.sheets.setdefault(attributes.get("table:name", ""), Survey()), 0
        elif tag == "table:table-row":
            self._rows, self._column = number("rows-repeated"), 0
        elif tag in ("table:table-cell", "table:covered-table-cell"):
            self._columns, place = number("columns-repeated"), (self._row, self._column)
            if "office:value-type" in attributes:
                self._survey.include((self._row + self._rows - 1, self._column + self._columns - 1))
                self.data(attributes.get("office:string-value", ""))
            elif "table:formula" in attributes:
                self._survey.uncomputed.append(place)
            if (last := (place[0] + number("rows-spanned") - 1, place[1] + number("columns-spanned") - 1)) != place:
                self._survey.merged.append((place, last))
        elif tag == "text:s":
            self._survey.text += int(attributes.get("text:c", 1)) * self._rows * self._columns
        elif tag == "text:p" and self._survey.uncomputed[-1:] == [(self._row, self._column)]:
            self._survey.uncomputed.pop()  # its stored value is the empty text

    def data(self, text: str) -> None:
        self._survey.text += len(text) * self._rows * self._columns

    def end(self, tag: str) -> None:
        if tag == "table:table-row":
            self._row += self._rows
        elif tag in ("table:table-cell", "table:covered-table-cell"):
            self._column, self._columns = self._column + self._columns, 0
