"""relpipe.toml: reading what a user declares, and writing a schema out for editing. docs/schema.md has the grammar."""

import json
import re
import tomllib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from relpipe._core.errors import DataError, first_line
from relpipe._core.names import suggestion
from relpipe._core.schema import KINDS, Column, ColumnKind, ForeignKey, Schema
from relpipe._io.readers.text_files import read_text
from relpipe._io.source import Layout, SourceTable
from relpipe._schema import vocabulary

FILE_NAME = "relpipe.toml"
VERSION = 1
REASON = "declared in the schema file"
WITHOUT_SENTINELS = "numbers, with far-off values read as missing"


@dataclass(frozen=True)
class ColumnRules:
    """What is declared about one column: its kind, and how its text is to be read."""

    kind: ColumnKind | None = None
    separator: str | None = None
    format: str | None = None
    decimal: str | None = None
    is_guess: bool = False  # whether a model's fit guessed this, so that today's values may contradict it


@dataclass(frozen=True)
class TableRules:
    """What is declared about one table. None leaves a fact to the source and to discovery."""

    entry: str = ""  # how a message names this table's section
    primary_key: tuple[str, ...] | None = None
    foreign_keys: tuple[ForeignKey, ...] | None = None
    columns: Mapping[str, ColumnRules] = field(default_factory=dict)
    time: str | None = None  # "" for a table that has no time
    valid_to: str | None = None  # the end of a row's version; "" for a table that has no versions
    fixed: tuple[str, ...] = ()  # columns that never change, and so are never taken for today's state
    planned: tuple[str, ...] = ()  # dates that are known ahead
    location: tuple[str, ...] | None = None  # a latitude and a longitude, or nothing for a table that has no place
    matched_exactly: Collection[list[str]] = ()  # the columns, in lower case, of each key that says so
    ignore: bool = False
    layout: Layout = field(default_factory=Layout)
    from_model: bool = False  # whether the kinds in `columns` come from a saved model, and not from the schema file

    def declared_keys(self, source: SourceTable) -> tuple[ForeignKey, ...]:
        """Return the foreign keys of the schema file if it lists them, and otherwise those of the source."""
        return source.foreign_keys if self.foreign_keys is None else self.foreign_keys


def key(name: str) -> str:
    """Spell a name as a TOML key, in quotes if it needs them."""
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _string(name)


def column_line(table: str, column: str, setting: str) -> str:
    """Return the words by which a message tells the user what to write for a column in the schema file."""
    return f"`{key(column)} = {setting}` under [tables.{key(table)}.columns] in {FILE_NAME}"


def read_rules(path: Path) -> dict[str, TableRules]:
    """Read and check a schema file, and return the rules of each table."""
    try:
        document = tomllib.loads(read_text(path, None))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise DataError(f"{path.name} is not valid TOML: {first_line(error)}. Correct it.") from error
    version = document.get("version")
    if type(version) is not int or version < 1:
        raise DataError(f"{path.name} needs the line `version = {VERSION}` at its top.")
    if version > VERSION:
        raise DataError(
            f"{path.name} has version = {version}, and this relpipe reads up to {VERSION}. Upgrade relpipe."
        )
    top = _Section(document, f"{path.name}: ", ("version", "tables"))
    tables = top.get("tables", dict, "a section for each table") or {}
    return {name: _table_rules(name, value, f"{path.name}: tables.{key(name)}") for name, value in tables.items()}


class _Section:
    """One TOML table, which refuses unknown entries and values of the wrong type by name."""

    def __init__(self, values: Any, prefix: str, allowed: Collection[str]) -> None:
        if not isinstance(values, dict):
            raise DataError(f"{prefix.rstrip('.')} must be a section, with entries such as {next(iter(allowed))}.")
        self._values, self._prefix = values, prefix
        for name in values:
            if name not in allowed:
                raise DataError(f"{prefix}{key(name)} is not a known entry. {suggestion(name, list(allowed))}")

    def refusal(self, name: str, expected: str) -> DataError:
        """Return the error for an entry whose value is not what is `expected`."""
        return DataError(f"{self._prefix}{name} must be {expected}.")

    def get(self, name: str, kind: type, expected: str) -> Any:
        value = self._values.get(name)
        if value is not None and type(value) is not kind:
            raise self.refusal(name, expected)
        return value

    def text(self, name: str, pattern: str, expected: str) -> str | None:
        value: str | None = self.get(name, str, expected)
        if value is not None and not re.fullmatch(pattern, value, re.DOTALL):
            raise self.refusal(name, expected)
        return value

    def names(self, name: str) -> tuple[str, ...] | None:
        """Return an entry that is one column name or a list of them, as a tuple."""
        value = self._values.get(name)
        if value is None or isinstance(value, str):
            return None if value is None else (value,)
        is_names = isinstance(value, list) and all(isinstance(item, str) for item in value)
        if not is_names or len(set(value)) < len(value):
            raise self.refusal(name, 'a list of different column names, such as ["id"]')
        return tuple(value)


def _table_rules(name: str, values: Any, entry: str) -> TableRules:
    allowed = (
        "primary_key",
        "foreign_keys",
        "columns",
        "time",
        "valid_to",
        "fixed",
        "planned",
        "location",
        "ignore",
        "separator",
        "header",
        "encoding",
    )
    section = _Section(values, f"{entry}.", allowed)
    keys = section.get("foreign_keys", list, 'a list such as [{ columns = ["paper_id"], references = "paper" }]')
    columns = section.get("columns", dict, 'a section of lines such as year = "number"') or {}
    header = section.get("header", int, "the number of the line with the column names, or 0 for none")
    if header is not None and header < 0:
        raise section.refusal("header", "0 or more")
    if len(location := section.names("location") or ()) not in (0, 2):
        raise section.refusal("location", 'a latitude and a longitude, such as ["lat", "lon"], or [] for none')
    foreign_keys = tuple(
        _foreign_key(name, it, f"{entry}.foreign_keys[{at}]") for at, it in enumerate(keys or (), start=1)
    )
    exact = [key for key, it in zip(foreign_keys, keys or (), strict=True) if it.get("match") == "exact"]
    return TableRules(
        entry=entry,
        matched_exactly=[[column.casefold() for column in key.columns] for key in exact],
        primary_key=section.names("primary_key"),
        foreign_keys=None if keys is None else foreign_keys,
        columns={column: _column_rules(value, f"{entry}.columns.{key(column)}") for column, value in columns.items()},
        time=section.get("time", str, 'a column name, or "" for none'),
        valid_to=section.get("valid_to", str, 'a column name, or "" for none'),
        fixed=section.names("fixed") or (),
        planned=section.names("planned") or (),
        location=location if "location" in values else None,
        ignore=bool(section.get("ignore", bool, "true or false")),
        layout=Layout(
            section.text("encoding", r"[\w-]+", 'a name such as "cp1252"'),
            section.text("separator", r"[\t !#-/:-@\[-`{-~]", 'one punctuation mark, a space or "\\t"'),
            header,
        ),
    )


def _foreign_key(table: str, values: Any, entry: str) -> ForeignKey:
    section = _Section(values, f"{entry}.", ("columns", "references", "referenced_columns", "where", "list", "match"))
    columns, parent = section.names("columns"), section.get("references", str, "a table name")
    if not columns or parent is None:
        raise DataError(f"{entry} needs both `columns` and `references`.")
    example = 'columns and their values, such as { owner_type = "post" }'
    where, is_list = section.get("where", dict, example) or {}, bool(section.get("list", bool, "true or false"))
    pairs = [
        (column, it)
        for column, values in where.items()
        for it in (values if type(values) is list and values else [values])
    ]
    if any(type(value) not in (str, int) for _, value in pairs):
        raise section.refusal("where", example)
    if is_list and len(columns) > 1:
        raise section.refusal("list", "left out for a key of several columns")
    return ForeignKey(
        table,
        columns,
        parent,
        section.names("referenced_columns") or (),
        reason=REASON,
        where=tuple((column, str(value)) for column, value in pairs),
        list=is_list,
        match="loose" if section.text("match", "exact|loose", '"exact" or "loose"') == "loose" else "exact",
    )


def _column_rules(values: Any, entry: str) -> ColumnRules:
    if isinstance(values, str):
        values = {"kind": values}
    section = _Section(values, f"{entry}.", ("kind", "separator", "format", "decimal"))
    kind = section.get("kind", str, "text")
    if kind not in KINDS:
        raise DataError(f"{entry} has no known kind. {suggestion(kind or '', KINDS)}")
    rules = ColumnRules(
        kind,
        section.text("separator", ".+", "the text between two items"),
        section.text("format", ".*%.*", 'a pattern such as "%d/%m/%Y"'),
        section.text("decimal", "[.,]", '"." or ","'),
    )
    for option, kinds in (("separator", ("list",)), ("format", ("date",)), ("decimal", ("number", "weight"))):
        if getattr(rules, option) is not None and kind not in kinds:
            raise section.refusal(option, f"left out, unless the kind is {kinds[0]}")
    return rules


def to_toml(schema: Schema, declared: Mapping[str, TableRules]) -> str:
    """Return a schema as TOML, with each reason as a comment.

    What the present schema file says of layout, time and ignored tables is kept.
    """
    lines = ["# Edit freely: whatever stands here overrides a guess, and what is left out is guessed again.", ""]
    lines.append(f"version = {VERSION}")
    for table in schema.tables:
        rules = declared.get(table.name, TableRules())
        lines += ["", f"[tables.{key(table.name)}]  # {table.rows:,} rows"]
        kept = {
            "time": rules.time,
            "valid_to": rules.valid_to,
            "fixed": rules.fixed or None,
            "planned": rules.planned or None,
            "location": rules.location,
            **vars(rules.layout),
        }
        lines += [f"{name} = {_string(value)}" for name, value in kept.items() if value is not None]
        lines.append(f"primary_key = {_string(table.primary_key)}" + _comment(table.key_reason))
        lines.append("foreign_keys = [")
        for prefix, keys in (("", (*schema.foreign_keys, *schema.other_keys)), ("# doubtful: ", schema.candidates)):
            lines += [
                f"    {prefix}{key_entry(each, rules)}," + _comment(each.reason)
                for each in keys
                if each.table == table.name
            ]
        lines += ["]", "", f"[tables.{key(table.name)}.columns]"]
        lines += [_column_entry(column) + _comment(column.reason) for column in table.columns]
    for name in (name for name, rules in declared.items() if rules.ignore):
        lines += ["", f"[tables.{key(name)}]", "ignore = true"]
    return "\n".join(lines) + "\n"


def key_entry(foreign: ForeignKey, rules: TableRules | None = None) -> str:
    """Spell a foreign key as an item of `foreign_keys`."""
    entries = [
        f"{name} = {_string(getattr(foreign, name))}" for name in ("columns", "references", "referenced_columns")
    ]
    where = ", ".join(f"{key(column)} = {_string(value)}" for column, value in foreign._where_as_written.items())
    is_said = foreign.match == "loose" or (rules and [it.casefold() for it in foreign.columns] in rules.matched_exactly)
    entries += [f"where = {{ {where} }}"] * bool(where) + ["list = true"] * foreign.list
    return f"{{ {', '.join(entries + [f'match = {_string(foreign.match)}'] * bool(is_said))} }}"


def _column_entry(column: Column) -> str:
    options = {name: getattr(column, name) for name in ("separator", "format", "decimal")}
    extra = "".join(f", {name} = {_string(value)}" for name, value in options.items() if value is not None)
    entry = f"{key(column.name)} = " + (f'{{ kind = "{column.kind}"{extra} }}' if extra else f'"{column.kind}"')
    # A column that is constant today may not be tomorrow, so that guess is written as a comment.
    # Declaring an identifier keeps its spelling from being read, which the guess does not.
    is_code = column.kind == "identifier" and vocabulary.may_be_code(column.name)
    # Declaring a number keeps its sentinels, which the guess does not.
    is_only_a_guess = column.kind == "ignored" or is_code or column.reason == WITHOUT_SENTINELS
    return f"# {entry}" if is_only_a_guess and column.origin == "discovered" else entry


def _string(value: object) -> str:
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _comment(reason: str | None) -> str:
    return "  # " + re.sub(r"[\x00-\x1f\x7f]", " ", reason) if reason else ""
