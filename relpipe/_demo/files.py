"""Writing a synthetic database to a folder."""

import csv
import io
from collections.abc import Mapping, Sequence
from pathlib import Path

from relpipe._core.errors import DataError, first_line
from relpipe._core.names import quoted

Rows = Sequence[Sequence[object]]


def write_demo(folder: Path, tables: Mapping[str, Rows]) -> None:
    """Write the tables as CSV files, unless the folder holds other files."""
    files = {folder / f"{name}.csv": _as_csv(rows) for name, rows in tables.items()}
    try:
        others = [path for path, content in files.items() if path.exists() and path.read_bytes() != content]
        if others or (folder.exists() and not any(map(Path.exists, files)) and any(folder.iterdir())):
            raise DataError(
                f"{quoted(folder)} already holds other files, which are left as they are. Name a new folder."
            )
        folder.mkdir(parents=True, exist_ok=True)
        for path, content in files.items():
            path.write_bytes(content)
    except OSError as error:
        raise DataError(f"cannot write to {quoted(folder)}: {first_line(error)}. Name another folder.") from error


def _as_csv(rows: Rows) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue().encode()
