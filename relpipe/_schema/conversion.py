"""The result of typing one text column."""

from dataclasses import dataclass

from relpipe._engines.sql import Sql


@dataclass(frozen=True)
class Conversion:
    """The SQL expression that gives a text column its type, and what was found in choosing it."""

    value: Sql
    exact: bool = False  # whether casting back to text gives what was written
    integer: bool = False  # whether it gives whole numbers, which may be keys however many there are
    format: str | None = None
    zone: str | None = None  # by whose clock its times are written
    decimal: str | None = None
    percent: bool = False  # whether it drops percent signs
    numeric: bool = False  # whether its doubt is about how to read numbers
    dated: bool = False  # whether the column holds dates, even if a doubt keeps them from being read
    tentative: bool = False  # it waits until the keys are known, since it could keep one from being found or joined
    lossless: bool = False  # whether a tentative conversion reads every cell, so that a key may have it too
    doubt: str | None = None  # why the column cannot be used as it is
    fix: str | None = None  # how to remove the doubt
    caveat: str | None = None  # what was assumed in reading it
