"""Reading the LINQS format of citation data: NAME.content (id, word flags, label) and NAME.cites (cited, citing)."""

from pathlib import Path

from relpipe._core import log
from relpipe._core.errors import DataError
from relpipe._core.names import quoted
from relpipe._core.schema import ForeignKey
from relpipe._io.readers.text_files import filled_lines, read_text
from relpipe._io.source import SourceTable, rows_loader

_REASON = "part of the LINQS format"


def linqs_tables(content: Path, cites: Path | None, encoding: str | None) -> list[SourceTable]:
    """Read a LINQS data set as the tables node, node_word and cites."""
    nodes, node_words = _read_content(content, encoding)

    def to_node(table: str, *columns: str) -> tuple[ForeignKey, ...]:
        return tuple(ForeignKey(table, (column,), "node", ("id",), reason=_REASON) for column in columns)

    return [
        SourceTable(
            "node", rows_loader(["id", "label"], nodes), primary_key=("id",), complete=True, kinds={"label": "category"}
        ),
        SourceTable(
            "node_word",
            rows_loader(["node_id", "word"], node_words),
            foreign_keys=to_node("node_word", "node_id"),
            complete=True,
            kinds={"word": "category"},
        ),
        SourceTable(
            "cites",
            rows_loader(["cited", "citing"], _read_cites(cites, encoding) if cites else []),
            foreign_keys=to_node("cites", "cited", "citing"),
            complete=True,
        ),
    ]


def _fields(line: str) -> list[str]:
    return line.strip().split("\t") if "\t" in line.strip() else line.split()


def _read_content(path: Path, encoding: str | None) -> tuple[list[list[str | None]], list[list[str | None]]]:
    """Return the rows of node and of node_word."""
    lines = filled_lines(read_text(path, encoding), path)
    if not lines:
        raise DataError(f"{path.name} is empty. Each line needs an id, a 0 or 1 for each word, and a label.")
    # A blank label leaves a line one field short, so the width is that of the lines that have one.
    widths = [line.strip().count("\t") + 1 if "\t" in line.strip() else len(line.split()) for _, line in lines]
    usual = max(sorted(set(widths)), key=widths.count)
    typical = [line for (_, line), width in zip(lines, widths, strict=True) if width == usual]
    unlabeled = all(line.endswith("\t") for line in typical)
    ends_in_flag = all(_fields(line)[-1] in ("0", "1") for line in typical)
    width = max(usual + 1 if unlabeled or (ends_in_flag and usual + 1 in widths) else usual, 2)

    nodes: list[list[str | None]] = []
    node_words: list[list[str | None]] = []
    graded = False
    for where, line in lines:
        fields = _fields(line)
        if len(fields) not in (width - 1, width):
            raise DataError(f"{where} has {len(fields)} fields where the others have {width}. Complete or remove it.")
        present = _present(fields[1 : width - 1], where)
        graded = graded or any(value != 1 for value in present.values())
        nodes.append([fields[0], fields[-1] if len(fields) == width else None])
        node_words.extend([fields[0], f"w{column}"] for column in present)
    if graded:
        log.warn(f"{path.name} has word values other than 0 and 1; each counts only as the word being present.")
    return nodes, node_words


def _present(flags: list[str], where: str) -> dict[int, float]:
    """Return the value of each word flag that is not zero, by its position."""
    ones = flags.count("1")
    if ones + flags.count("0") == len(flags):  # list.index searches far faster than a loop in Python
        column = -1
        return {(column := flags.index("1", column + 1)): 1.0 for _ in range(ones)}
    present = {}
    for column, flag in enumerate(flags):
        try:
            if value := float(flag):
                present[column] = value
        except ValueError:
            raise DataError(f"{where} has {quoted(flag[:40])} where a word's 0 or 1 belongs. Correct it.") from None
    return present


def _read_cites(path: Path, encoding: str | None) -> list[list[str]]:
    pairs = []
    for where, line in filled_lines(read_text(path, encoding), path):
        pairs.append(_fields(line))
        if len(pairs[-1]) != 2:
            raise DataError(f"{where} is not two ids, cited then citing. Correct or remove it.")
    return pairs
