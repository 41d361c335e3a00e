"""Reading JSON Lines, and JSON files that hold one array of objects."""

import json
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
_decode = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str).decode


def load_json(path: Path, engine: Engine, relation: Sql, layout: Layout) -> None:
    """Load the objects of a file as a table of text columns."""
    records = list(_records(path, read_text(path, layout.encoding)))
    # Objects may spell one name in several letter cases; only within one object does that make two columns.
    spellings = {name.casefold(): name for record in reversed(records) for name in record}
    order = list(dict.fromkeys(name.casefold() for record in records for name in record))
    if not order:
        raise NotATable(f"{path.name} holds no objects. Write one JSON object on each line.")
    folded = ({name.casefold(): value for name, value in record.items()} for record in records)
    rows = [[record.get(name) for name in order] for record in folded]
    load_text_rows(engine, relation, [spellings[name] for name in order], rows)


def _records(path: Path, text: str) -> Iterator[dict[str, str | None]]:
    fault = NotATable if ending(path) == ".json" else DataError
    whole = text.lstrip().startswith("[")
    for number, line in enumerate([text] if whole else text.split("\n"), start=1):
        if not line.strip():
            continue
        try:
            value = _decode(line)
            records = value if whole else [value]
            if not all(isinstance(record, dict) for record in records):
                raise fault(f"{path.name}, line {number} is not a JSON object. Write one object on each line.")
            for record in records:
                pairs = list(_flattened(record, ""))
                names = distinct_names(name or "column" for name, _ in pairs)
                yield dict(zip(names, (cell for _, cell in pairs), strict=True))
        except (json.JSONDecodeError, RecursionError) as error:
            at = number + getattr(error, "lineno", 1) - 1
            detail = getattr(error, "msg", "nested too deeply")
            raise fault(
                f"{path.name}, line {at} is not valid JSON ({detail}). Write one object on each line."
            ) from error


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
