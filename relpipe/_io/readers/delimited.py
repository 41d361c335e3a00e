"""Reading delimited text. DuckDB's sniffer drops and retypes rows silently, so the dialect is found here first."""

import codecs
import csv
import glob
import gzip
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from relpipe._core.errors import DataError, EngineError, first_line
from relpipe._core.names import distinct_names, option, quoted
from relpipe._engines import sql
from relpipe._engines.base import Delimited, Engine, explained
from relpipe._engines.sql import Sql
from relpipe._io.readers import footers, grid, parts, quotes
from relpipe._io.readers.grid import Row
from relpipe._io.readers.text_files import decoded, ending
from relpipe._io.source import Layout, NotATable

CERTAIN_ENDINGS = (".csv", ".tsv", ".tab", ".psv")
DOUBTFUL_ENDINGS = (".txt", ".asc", ".dat", ".data")  # as often prose as a table
_SEPARATORS = ("\t", ";", "|", ",")  # the rarer in running text, the earlier
HEAD_BYTES = 1_000_000
_HEAD_CHARACTERS = 4_000_000
_LONGEST_LINE = 8_000_000
_TOO_LONG = (
    "{where}, line {line} is longer than 8 MB, the most that a row holds. Shorten its longest cell, or use Parquet."
)


def load_delimited(path: Path, engine: Engine, relation: Sql, layout: Layout) -> None:
    """Load a delimited file, or a folder of part files, as a table of text columns."""
    if path.is_dir():
        _load_parts(path, engine, relation, layout)
        return
    text, is_stored_so = decoded(path, layout.encoding)
    doubtful = ending(path) not in CERTAIN_ENDINGS
    if "\0" in text[:20]:
        message, note = (
            f"{path.name} is not plain text. Save it as CSV, or name its {encoding} (such as utf-16-le)."
            for encoding in (option("encoding"), "--encoding")
        )
        raise NotATable(message, note) if doubtful else DataError(message)
    hint = re.match(r'"?sep=(.)"?\n', text)  # Excel's way of naming the separator
    if hint:
        text = text[hint.end() - 1 :]
    separator = layout.separator or (hint[1] if hint else _find_separator(text, doubtful))
    if separator == " ":
        text = re.sub(r"(?m)^ +| +$|(?<= ) +", "", text)
    head = _head(text, separator)
    if doubtful and layout == Layout(layout.encoding) and not _is_regular(head):
        raise NotATable(f"{path.name} is not a table: its lines have no regular fields. Set its `separator`.")
    header = grid.find_header(head, path.name, layout.header)
    body = head[header.first_data_row :]
    skipped_lines = body[0].line - 1 if body else text.count("\n") + 1
    in_place = (
        path if is_stored_so and skipped_lines == 1 and head[0].filled and separator != " " and not hint else None
    )
    _load_body(engine, relation, text, separator, grid.column_names(header.cells), path.name, skipped_lines, in_place)
    if '"' in text and engine.count(relation) + skipped_lines < text.count("\n") + (not text.endswith("\n")):
        quotes.warn_of_swallowed_rows(engine, relation, path.name, separator, text)
    grid.finish(engine, relation, header.cells, path.name)


def _parts(folder: Path) -> list[Path]:
    if not (found := parts.part_files(folder)):
        raise parts.no_parts(folder)
    return found


def _load_parts(folder: Path, engine: Engine, relation: Sql, layout: Layout) -> None:
    """Load a folder's part files as one table. Each part must have the header."""
    files, one = _parts(folder), sql.name("main", f"{folder.name}/part")
    partitions, header = [parts.partition_of(file, folder) for file in files], list[str]()
    for file, partition in zip(files, partitions, strict=True):
        load_delimited(file, engine, one, layout)
        header = header or list(engine.columns(one))
        if list(engine.columns(one)) != header:
            raise DataError(
                f"{folder.name}/{file.name} has other columns than {files[0].name}. Write each part with the header."
            )
        added = (
            sql.aliased(parts.constant(partition.get(it)), it) for it in parts.partition_columns(partitions, header)
        )
        rows = sql.text("select {columns} from {one}", columns=sql.commas([sql.text("*"), *added]), one=one)
        write = "create table {it} as {rows}" if file is files[0] else "insert into {it} {rows}"
        engine.run(sql.text(write, it=relation, rows=rows))
    engine.run(sql.text("drop table {one}", one=one))


def dialect_of_file(path: Path, layout: Layout) -> Delimited:
    """Find the dialect of a local file, or of the first part file in a folder."""
    first = _parts(path)[0] if path.is_dir() else path
    with gzip.open(first) if first.suffix.lower() == ".gz" else first.open("rb") as file:
        return dialect_of(file.read(HEAD_BYTES), path.name, layout)


def dialect_of(start: bytes, where: str, layout: Layout) -> Delimited:
    """Find the dialect of a file from its first bytes, for an engine that reads the file in place.

    Such an engine takes nothing but a header and rows, so any other layout is refused.
    """
    encoding = layout.encoding or "utf-8"
    try:
        text = codecs.getincrementaldecoder(encoding)().decode(start).removeprefix("\ufeff")
    except (UnicodeError, LookupError) as error:
        raise DataError(f"cannot decode {where}: {first_line(error)}. Name its {option('encoding')}.") from error
    text = re.sub("\r\n?", "\n", text)
    text = text[: text.rfind("\n") + 1] if len(start) == HEAD_BYTES else text
    separator = layout.separator or _find_separator(text, doubtful=False)
    head = _head(text, separator)
    header = grid.find_header(head, where, layout.header)
    if header.first_data_row != 1 or not all(header.cells) or list(head[0].cells) != distinct_names(header.cells):
        raise DataError(
            f"the cluster reads {where} itself, so its first line must name each column once. Correct that."
        )

    def inspect(engine: Engine, relation: Sql) -> None:
        footers.warn_of_totals(engine, relation, where)
        quotes.warn_of_swallowed_rows(engine, relation, where, separator)

    return Delimited(separator, encoding, header.cells, inspect)


def _load_body(
    engine: Engine,
    relation: Sql,
    text: str,
    separator: str,
    names: list[str],
    where: str,
    skip: int,
    stored: Path | None,
) -> None:
    """Load all lines after the first `skip` as text, or fail on the first that does not fit.

    `stored` is a file of this very text with one line to skip, which spares a copy.
    """
    columns = sql.commas(sql.text("{it}: 'varchar'", it=name) for name in names)

    def read(path: Path, *, header: bool) -> None:
        dialect: dict[str, sql.Value] = {"separator": separator, "header": header, "longest_line": _LONGEST_LINE}
        engine.materialize(
            relation, sql.step("io/delimited_text", path=glob.escape(str(path.absolute())), columns=columns, **dialect)
        )

    def stage(content: str) -> None:
        with engine.scratch(".csv") as copy:
            copy.write_text(content, encoding="utf-8", errors="replace", newline="\n")
            read(copy, header=False)

    if stored:
        with suppress(EngineError):
            read(stored, header=True)
            return
    body = "".join(text.split("\n", skip)[skip:])
    try:
        stage(body)
    except EngineError:
        # DuckDB is strict and fast. Python's reader then either mends what is harmless or finds the line at fault.
        with explained(f"cannot read {where}", "Save it again as CSV."):
            stage(_rewritten(body, separator, len(names), where, skip))


def _rewritten(body: str, separator: str, width: int, where: str, skip: int) -> str:
    """Rewrite the rows as strict CSV, without empty rows and blank extra fields. Raise on a row that does not fit."""
    result = io.StringIO()
    writer = csv.writer(result, delimiter=separator, lineterminator="\n")
    line = 1
    try:
        for row in _rows(body, separator, strict=True):
            line = row.line + 1 + sum(cell.count("\n") for cell in row.cells)
            if not row.filled:
                continue
            if len(row.cells) < width or any(cell.strip() for cell in row.cells[width:]):
                fix = f"Quote values that contain {quoted(separator)}" if len(row.cells) > width else "Complete it"
                if line > row.line + 1:
                    fix = f'A quote mark (") joins it to the lines up to {line - 1 + skip}. Remove a stray one'
                raise DataError(
                    f"{where}, line {row.line + skip} has {len(row.cells)} field{'s' * (len(row.cells) > 1)} "
                    f"where the header has {width}. {fix}, or remove the line."
                )
            if sum(len(cell.encode(errors="replace")) + 1 for cell in row.cells) > _LONGEST_LINE:
                raise DataError(_TOO_LONG.format(where=where, line=row.line + skip))
            writer.writerow(row.cells[:width])
    except csv.Error as error:
        if "field limit" in str(error) and len(next(itertools.islice(_lines(body), line - 1, None))) > _LONGEST_LINE:
            raise DataError(_TOO_LONG.format(where=where, line=line + skip)) from error
        why = f"within {_LONGEST_LINE // 10**6} MB, the most that a row holds"
        why = why if "field limit" in str(error) else f"where its field ends ({error})"
        raise DataError(
            f"{where}, line {line + skip} has a quote that is not closed {why}. "
            'Write a quote inside a quoted value as "".'
        ) from error
    return result.getvalue()


def _lines(text: str) -> Iterator[str]:
    return (found[0] for found in re.finditer(r".*\n|.+", text))


def _rows(text: str, separator: str, *, strict: bool) -> Iterator[Row]:
    previous_limit = csv.field_size_limit(_LONGEST_LINE)
    try:
        reader = csv.reader(_lines(text), delimiter=separator, skipinitialspace=True, strict=strict)
        line = 1
        for cells in reader:
            yield Row(line, tuple(cells))
            line = reader.line_num + 1
    finally:
        csv.field_size_limit(previous_limit)


def _head(text: str, separator: str) -> list[Row]:
    """Parse the first rows of the text, leaving out a last one that may be cut short."""
    rows = list(itertools.islice(_rows(text[:_HEAD_CHARACTERS], separator, strict=False), grid.HEAD_ROWS))
    return rows[:-1] if len(text) > _HEAD_CHARACTERS and len(rows) > 2 else rows


def _regularity(head: list[Row]) -> float:
    """Return the share of rows that have the most common number of fields. Rows of one field never count."""
    widths = [len(row.cells) for row in head if row.filled]
    return max(Counter(width for width in widths if width > 1).values(), default=0) / max(len(widths), 1)


def _is_regular(head: list[Row]) -> bool:
    return sum(bool(row.filled) for row in head) > 1 and _regularity(head) > 0.6


def _find_separator(text: str, doubtful: bool) -> str:
    """Return the separator that splits the first rows most regularly. A `doubtful` file may use spaces."""
    scores = {}
    for separator in (mark for mark in _SEPARATORS if mark in text[:_HEAD_CHARACTERS]):
        head = [row for row in _head(text, separator) if row.filled]
        # A list such as "a|b" in every row is regular too, but only the true separator also splits the header.
        scores[separator] = (_regularity(head), max((len(row.cells) for row in head[:1]), default=0) > 1)
    best = max(scores, key=lambda separator: scores[separator], default=",")
    if doubtful and scores.get(best, (0.0, False))[0] <= 0.6 and _regularity(_head(text, " ")) > 0.95:
        return " "
    return best
