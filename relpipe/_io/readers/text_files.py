"""Reading a file as text, whether or not it is compressed with gzip."""

import gzip
import re
import zlib
from collections.abc import Iterator
from pathlib import Path

import ftfy

from relpipe._core import log, unpacking
from relpipe._core.errors import DataError, UsageError, first_line
from relpipe._core.names import option, quoted

_SAMPLE = 30  # characters


class _Bytes(bytes):
    """Bytes whose set is quick to take. ftfy takes it, which byte by byte costs more than parsing the whole file."""

    def __iter__(self) -> Iterator[int]:
        seen = bytes(set(self[:100_000]))
        return iter(seen + self.translate(None, delete=seen))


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
    return decoded(path, encoding)[0]


def decoded(path: Path, encoding: str | None) -> tuple[str, bool]:
    """Return the text of `read_text`, and whether the file holds just that, as UTF-8."""
    is_packed = path.suffix.lower() == ".gz"
    try:
        data = _unpacked(path) if is_packed else path.read_bytes()
        text, read_as = (data.decode(encoding), encoding) if encoding else ftfy.guess_bytes(_Bytes(data))
    except (OSError, EOFError, zlib.error) as error:
        raise DataError(f"cannot read {path.name}: {first_line(error)}. Check the file, or copy it again.") from error
    except UnicodeError as error:
        raise DataError(f"cannot decode {path.name}: {first_line(error)}. Name its {option('encoding')}.") from error
    except LookupError as error:
        raise UsageError(f"there is no encoding {quoted(encoding)}. Try utf-8, cp1252 or utf-16.") from error
    del data
    is_plain = "\r" not in text and not text.startswith("\ufeff")
    text = text if is_plain else text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    if not encoding and not read_as.startswith("utf-8"):
        name = read_as.replace("sloppy-windows-", "cp")
        log.warn(
            f"{path.name} is not UTF-8, or not all of it, so it is read as {name}: {_sample(text)}. If that is "
            "garbled, save it as UTF-8, or name its encoding with --encoding."
        )
    return text, is_plain and read_as == "utf-8" and not is_packed


def _unpacked(path: Path) -> bytes:
    with gzip.open(path) as file:
        data = file.read(unpacking.ALWAYS_ALLOWED)
        if not file.read(1):
            return data
        del data  # the size is found without keeping what is unpacked
        size = file.seek(unpacking.largest_unpacked(path) + 1)
        unpacking.check_unpacked(path, size, "Unpack it yourself if it is meant to.")
        file.seek(0)
        return file.read(size)


def _sample(text: str) -> str:
    """Quote the text around the first character that depends on the encoding, with its line."""
    found = re.search(r"[^\x00-\x7f]", text)
    at = found.start() if found else 0
    before, after = text[max(at - _SAMPLE // 2, 0) : at].rpartition("\n")[2], text[at : at + _SAMPLE].partition("\n")[0]
    shown = "".join(it if it.isprintable() else " " if it.isspace() else "\ufffd" for it in before + after)
    line = text.count("\n", 0, at) + 1
    return f"line {line:,} has {quoted(shown)}"
