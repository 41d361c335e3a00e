"""Reading NetKit's format: a schema file that declares node and edge types, and a headerless data file for each."""

import re
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from relpipe._core.errors import DataError
from relpipe._core.names import find_name, match_name, quoted
from relpipe._core.schema import ColumnKind, ForeignKey
from relpipe._engines.base import Engine
from relpipe._engines.sql import Sql
from relpipe._io.readers.text_files import filled_lines, read_text
from relpipe._io.source import Layout, SourceTable, load_text_rows

_KINDS: dict[str, ColumnKind] = {
    "key": "identifier",
    "categorical": "category",
    "discrete": "number",
    "continuous": "number",
    "ignore": "ignored",
}
_ARGUMENTS = {"@nodetype": 1, "@attribute": 2, "@nodedata": 1, "@edgetype": 3, "@edgedata": 1, "@reversible": 0}


@dataclass
class _Type:
    """A node type or an edge type, as the schema file declares it."""

    name: str
    ends: tuple[str, ...] = ()  # the node types that an edge type joins
    columns: dict[str, ColumnKind] = field(default_factory=dict)
    data: Path | None = None

    @property
    def key(self) -> tuple[str, ...]:
        return tuple(column for column, kind in self.columns.items() if kind == "identifier")


def is_netkit_schema(path: Path, encoding: str | None) -> bool:
    """Return whether an .arff file declares a node type."""
    return re.search(r"(?im)^\s*@nodetype\b", read_text(path, encoding)) is not None


def netkit_tables(path: Path, encoding: str | None) -> tuple[list[SourceTable], set[Path]]:
    """Return the tables that a schema file declares, and the data files that they are read from."""
    types = _read_schema(path, encoding)
    nodes = {declared.name: declared for declared in types if not declared.ends}
    tables = []
    for declared in types:
        if declared.data is None:
            raise DataError(f"{path.name} names no data file for {quoted(declared.name)}. Add @nodedata or @edgedata.")
        keys = []
        for column, end in zip(("source", "target"), declared.ends, strict=False):
            node = nodes[find_name(end, list(nodes), f"{path.name} has no @nodetype")]
            if len(node.key) != 1:
                raise DataError(f"{path.name}: {quoted(node.name)} has edges, so give it one @attribute of type KEY.")
            keys.append(ForeignKey(declared.name, (column,), node.name, node.key, reason=f"declared in {path.name}"))
        if not declared.ends and not declared.columns:
            raise DataError(f"{path.name} declares no @attribute for {quoted(declared.name)}. Add its columns.")
        kinds: dict[str, ColumnKind] = {"weight": "weight"} if declared.ends else declared.columns
        load = partial(_load, declared, declared.data)
        tables.append(SourceTable(declared.name, load, False, declared.key, tuple(keys), complete=True, kinds=kinds))
    return tables, {declared.data for declared in types if declared.data}


def _lines(path: Path, encoding: str | None) -> list[tuple[str, str]]:
    """Return the place and the text of each line that is neither empty nor a comment."""
    lines = ((where, line.strip()) for where, line in filled_lines(read_text(path, encoding), path))
    return [(where, line) for where, line in lines if line.strip(",") and not line.startswith(("%", "#"))]


def _read_schema(path: Path, encoding: str | None) -> list[_Type]:
    types: list[_Type] = []
    for where, line in _lines(path, encoding):
        directive = line.split()[0].lower()
        count = _ARGUMENTS.get(directive)
        arguments = line.split(maxsplit=count or 1)[1:]
        if len(arguments) != count or "\0" in line:
            raise DataError(f"{where} is not a complete {', '.join(_ARGUMENTS)} line. Correct or remove it.")
        if directive in ("@nodetype", "@edgetype"):
            types.append(_Type(arguments[0], tuple(arguments[1:])))
        elif not types:
            raise DataError(f"{where} comes before any @nodetype. Move it below one.")
        elif directive == "@attribute":
            kind = "category" if arguments[1].startswith("{") else _KINDS.get(arguments[1].lower())
            if kind is None or match_name(arguments[0], list(types[-1].columns)):
                raise DataError(f"{where} needs a new name and one of the types {', '.join(_KINDS).upper()}.")
            types[-1].columns[arguments[0]] = kind
        elif directive != "@reversible":  # links are always followed both ways
            types[-1].data = path.parent / arguments[0]
    return types


def _load(declared: _Type, path: Path, engine: Engine, relation: Sql, layout: Layout) -> None:
    header = ["source", "target", "weight"] if declared.ends else list(declared.columns)
    rows = []
    for where, line in _lines(path, layout.encoding):
        cells = [cell.strip() for cell in line.split(layout.separator or ",")]
        if declared.ends and len(cells) == 2:
            cells.append("1")
        if len(cells) < len(header) or any(cells[len(header) :]):
            raise DataError(
                f"{where} has {len(cells)} comma-separated fields where "
                f"{quoted(declared.name)} has {len(header)}. Correct or remove it."
            )
        rows.append([None if cell == "?" else cell for cell in cells[: len(header)]])
    load_text_rows(engine, relation, header, rows)
