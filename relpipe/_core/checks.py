"""Checks of single option values. Each takes the option's name and value, and returns the value to use."""

import math
import numbers
import os
import re
from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any

from relpipe._core.durations import LONGEST_YEARS, Duration, read_time
from relpipe._core.errors import UsageError
from relpipe._core.names import option, quoted, suggestion

UNBOUNDED = 2**63


def check_choice(name: str, value: Any, choices: Collection[str]) -> str:
    """Accept one of some words."""
    if not isinstance(value, str) or value not in choices:
        what = name.replace("_", " ")
        raise UsageError(f"there is no {what} {quoted(value)}. {suggestion(str(value), list(choices))}")
    return value


def check_whole(name: str, value: Any, least: int, most: int = UNBOUNDED) -> Any:
    """Accept a whole number within bounds."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or not least <= int(value) <= most:
        bounds = f"of at least {least}" if most == UNBOUNDED else f"from {least} to {most}"
        raise UsageError(f"{option(name)} takes a whole number {bounds}, not {value!r}.")
    return value


def check_path(name: str, value: Any) -> Any:
    """Accept a path, or text that is not empty."""
    if not isinstance(value, str | os.PathLike) or value == "":
        raise UsageError(f"{option(name)} takes a name or a path, not {value!r}.")
    return value


def check_share(name: str, value: Any) -> Any:
    """Accept a number from 0 to 1."""
    if not (isinstance(value, numbers.Real) and 0 <= float(value) <= 1):
        raise UsageError(f"{option(name)} takes a share from 0 to 1, such as 0.85, not {value!r}.")
    return value


def check_probability(name: str, value: Any) -> Any:
    """Accept a number between 0 and 1."""
    if isinstance(value, bool) or not (isinstance(value, numbers.Real) and 0 < float(value) < 1):
        raise UsageError(f"{option(name)} takes a share between 0 and 1, such as 0.9, not {value!r}.")
    return value


def check_number(name: str, value: Any) -> Any:
    """Accept a finite number."""
    if isinstance(value, bool) or not (isinstance(value, numbers.Real) and math.isfinite(value)):
        raise UsageError(f"{option(name)} takes a number, such as 0.85, not {value!r}.")
    return value


def check_size(name: str, value: int | str, least: str) -> int:
    """Accept a size such as "2GB", or a number of bytes, and return it in bytes."""

    def count(text: str) -> float:
        found = re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]+)?) *(?:([kmgt])(i?))?b?", text.strip().lower())
        return float(found[1]) * (1024 if found[3] else 1000) ** " kmgt".index(found[2] or " ") if found else 0

    if not count(least) <= count(str(value)) < 2**60:
        raise UsageError(f"{option(name)} takes a size of at least {least}, such as 500MB or 2GB, not {value!r}.")
    return int(count(str(value)))


def check_percentages(name: str, value: Any) -> tuple[float, ...]:
    """Accept percentages as one number, a list, or text such as "0,30,90"."""
    parts = str(value).split(",") if isinstance(value, str | numbers.Real) else value
    try:
        shares = [float(str(part).strip().removesuffix("%")) for part in parts]
    except (TypeError, ValueError):
        shares = [-1]
    if not all(share == 0 or 1 <= share < 100 for share in shares):  # 0.3 was surely meant as 30
        raise UsageError(f"{option(name)} takes percentages, 0 or from 1 to under 100, such as 0,30,90, not {value!r}.")
    return tuple(dict.fromkeys(shares))


def check_duration(name: str, value: Any) -> Duration:
    """Accept a length of time such as "90d"."""
    if duration := Duration.read(value):
        return duration
    raise UsageError(
        f"{option(name)} takes a whole number and h, d, w, mo or y, such as 90d, up to {LONGEST_YEARS}y, not {value!r}."
    )


def check_time(name: str, value: Any) -> datetime:
    """Accept a date or a time, or their ISO text."""
    if (time := read_time(value)) and 1800 <= time.year <= 2300:
        return time
    raise UsageError(f"{option(name)} takes a date such as 2024-12-31, or 2024-12-31T18:00 in UTC, not {value!r}.")


def check_text(name: str, value: Any) -> str:
    """Accept text that is not blank."""
    if not isinstance(value, str) or not value.strip():
        raise UsageError(f"{option(name)} takes text that is not blank, not {value!r}.")
    return value


def check_features(name: str, value: int | str) -> int | str:
    """Accept a count, a share such as "10%", or "auto"."""
    if value != "auto":
        feature_count(value, 1)
    return value


def feature_count(features: int | str, total: int) -> int:
    """Return how many of `total` features a count, or a share such as "10%", stands for."""
    if count := so_many_of(features, total):
        return count
    raise UsageError(f"{option('features')} takes a count, a share such as 10%, or auto, not {features!r}.")


def check_count_or_share(name: str, value: int | str) -> str:
    """Accept a count, or a share such as "5%"."""
    if not so_many_of(value, 1):
        raise UsageError(f"{option(name)} takes a count such as 200, or a share such as 5%, not {value!r}.")
    return str(value).strip()


def so_many_of(amount: int | str, total: int) -> int | None:
    """Return how many of a total a count or a share stands for, which is at least one. Return None for neither."""
    text = str(amount).strip()
    if re.fullmatch("0*[1-9][0-9]{0,17}", text):
        return int(text)
    if re.fullmatch(r"[0-9]*\.?[0-9]+ *%", text) and 0 < float(text[:-1]) <= 100:
        return max(int(total * float(text[:-1]) / 100 + 0.5), 1)
    return None


def check_class(name: str, value: Any) -> str:
    """Accept a class as text, a number, or true or false."""
    return check_text(name, str(value) if isinstance(value, numbers.Real) else value).strip()


def as_tuple(value: str | Sequence[str]) -> tuple[str, ...]:
    """Return one text, or several, as a tuple."""
    return (value,) if isinstance(value, str) else tuple(map(str, value))
