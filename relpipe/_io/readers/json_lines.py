"""Reading a file of JSON values, each an object or an array of objects, whether on a line each or indented."""

import itertools
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from relpipe._core.errors import DataError
from relpipe._core.names import distinct_names
from relpipe._engines.base import Engine
from relpipe._engines.sql import Sql
from relpipe._io.readers.text_files import ending, read_text
from relpipe._io.source import Layout, NotATable, load_text_rows

ENDINGS = (".jsonl", ".ndjson", ".json")
# Numbers stay as written, so that they are typed by whole columns like any other text.
_decode = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str).raw_decode
_NEXT_VALUE = re.compile(r"\S")
_FEWEST_WRAPPED = 10  # records. A file of settings may well list fewer


def load_json(path: Path, engine: Engine, relation: Sql, layout: Layout) -> None:
    """Load the objects of a file as a table of text columns."""
    try:
        records = list(_records(path, read_text(path, layout.encoding)))
    except RecursionError as error:
        raise _error_type(path)(f"{path.name} is nested too deeply. Flatten its objects.") from error
    # Objects may spell one name in several letter cases; only within one object does that make two columns.
    spellings = {name.casefold(): name for record in reversed(records) for name in record}
    order = list(dict.fromkeys(name.casefold() for record in records for name in record))
    if not order:
        raise NotATable(f"{path.name} holds no objects. Write one JSON object on each line.")
    folded = ({name.casefold(): value for name, value in record.items()} for record in records)
    rows = [[record.get(name) for name in order] for record in folded]
    load_text_rows(engine, relation, [spellings[name] for name in order], rows)


def _records(path: Path, text: str) -> Iterator[dict[str, str | None]]:
    """Yield each object of a file, flattened."""
    values = _values(path, text)
    start = list(itertools.islice(values, 2))
    if len(start) == 1 and isinstance(start[0], dict) and ending(path) == ".json":
        start = [_unwrapped(path, start[0], is_indented="\n" in text.strip())]
    for value in itertools.chain(start, values):
        for record in value if isinstance(value, list) else [value]:
            pairs = list(_flattened(record, ""))
            names = distinct_names(name or "column" for name, _ in pairs)
            yield dict(zip(names, (cell for _, cell in pairs), strict=True))


def _values(path: Path, text: str) -> Iterator[Any]:
    """Yield the JSON values that follow each other in a file."""
    position = 0
    while following := _NEXT_VALUE.search(text, position):
        try:
            value, position = _decode(text, following.start())
        except json.JSONDecodeError as error:
            # A line of JSON Lines that is cut short is only noticed on the next one.
            is_one_line = ending(path) != ".json" and following[0] == "{"
            place = following.start() if is_one_line else error.pos
            raise _fault(path, text, place, f"is not valid JSON ({error.msg})") from error
        if not (isinstance(value, dict) or _is_records(value)):
            raise _fault(path, text, following.start(), "is not a JSON object")
        yield value


def _fault(path: Path, text: str, position: int, problem: str) -> DataError:
    line = text.count("\n", 0, position) + 1
    return _error_type(path)(f"{path.name}, line {line} {problem}. Write one object on each line, or an array of them.")


def _error_type(path: Path) -> type[DataError]:
    """A .json file may well be something other than a table."""
    return NotATable if ending(path) == ".json" else DataError


def _is_records(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(record, dict) for record in value)


def _unwrapped(path: Path, document: dict[str, Any], *, is_indented: bool) -> Any:
    """Return the records that a lone object wraps, as an API's answer does. Several lists stay in it, as its own."""
    lists = list(_long_lists(document))
    if not lists and is_indented:
        raise NotATable(f"{path.name} is one object, with no list of {_FEWEST_WRAPPED} records or more in it.")
    return lists[0] if len(lists) == 1 else document


def _long_lists(document: dict[str, Any]) -> Iterator[list[Any]]:
    for value in document.values():
        if isinstance(value, dict):
            yield from _long_lists(value)
        elif _is_records(value) and len(value) >= _FEWEST_WRAPPED:
            yield value


def _flattened(record: dict[str, Any], prefix: str) -> Iterator[tuple[str, str | None]]:
    """Yield (column, text) for each value of an object. The names of nested objects are joined by "_"."""
    for name, value in record.items():
        column = prefix + _storable(name).replace("\0", "").strip()
        if isinstance(value, dict):
            yield from _flattened(value, column + "_")
        elif value is None or isinstance(value, str):
            yield column, value and _storable(value)
        else:
            yield column, _storable(json.dumps(value, ensure_ascii=False))


def _storable(text: str) -> str:
    """Replace any half of a surrogate pair, which JSON can spell but which is not valid text."""
    return text.encode(errors="replace").decode()
