"""Reading a file as text, whether or not it is compressed with gzip."""

import gzip
import zlib
from pathlib import Path

import ftfy

from relpipe._core.errors import DataError, UsageError, first_line
from relpipe._core.names import option, quoted


def ending(path: Path) -> str:
    """Return the ending that says what a file holds: ".csv" for both a.CSV and a.csv.gz."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def stem(path: Path) -> str:
    """Return a file's name without its ending: "a" for both a.csv and a.csv.gz."""
    return Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem


def filled_lines(text: str, path: Path) -> list[tuple[str, str]]:
    """Return each line that is not blank, as (its place for a message, the line)."""
    return [(f"{path.name}, line {number}", line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]


def read_text(path: Path, encoding: str | None) -> str:
    """Return a file's text, with every line ending in a line feed. Without an `encoding`, guess it."""
    try:
        data = gzip.decompress(path.read_bytes()) if path.suffix.lower() == ".gz" else path.read_bytes()
        text = data.decode(encoding) if encoding else ftfy.guess_bytes(data)[0]
    except (OSError, EOFError, zlib.error) as error:
        raise DataError(f"cannot read {path.name}: {first_line(error)}. Check the file, or copy it again.") from error
    except UnicodeError as error:
        raise DataError(f"cannot decode {path.name}: {first_line(error)}. Name its {option('encoding')}.") from error
    except LookupError as error:
        raise UsageError(f"there is no encoding {quoted(encoding)}. Try utf-8, cp1252 or utf-16.") from error
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
