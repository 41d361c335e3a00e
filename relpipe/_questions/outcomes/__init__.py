"""What has become known of the rows that a question was put about, to score its past predictions by."""

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from relpipe._core.errors import DataError
from relpipe._engines import sql
from relpipe._engines.base import Engine
from relpipe._engines.sql import Sql
from relpipe._targets.base import Target

_FINGERPRINT_DIGITS = 6


class PastRows(NamedTuple):
    """The rows of some past predictions, and what was predicted for them."""

    relation: Sql  # with each row's key as key_0, key_1, ..., and its `as_of` and `start`, which may be NULL
    kind: type[Target]
    classes: pd.DataFrame | None  # as a model would have saved them


class Outcomes(ABC):
    """The labels that are known by now. Each kind of question has its own."""

    engine: Engine
    name: str  # of the question
    fingerprint: str | None  # of what it asks, if its name does not say all of that
    has_cutoffs: bool  # whether its predictions have an `as_of`
    arrive_by_rule: bool  # whether all labels of a run come in together, so that nobody chooses among them
    item_key: Sequence[str] = ()  # the columns that name an item, if its predictions are lists of items

    @abstractmethod
    def key_in(self, header: Sequence[str]) -> Sequence[str]:
        """Return the columns that name a row in predictions with this header. It may lack them."""

    @abstractmethod
    def joined_to(self, past: PastRows, key: Sequence[str]) -> Sql:
        """Return a SELECT of the past rows with four more columns.

        `is_found` says whether the row exists, and `is_due` whether its label can be known by now. `label` is text
        for a class, and else a number. `origin` is what that number counts from.
        """

    @abstractmethod
    def why_nothing_is_known(self) -> str:
        """Say why no past row has a label."""

    @property
    def waits(self) -> bool:
        """Whether a blank means "not yet", so that the quick rows get their labels first."""
        return False


def fingerprint_of(*terms: str) -> str:
    """Return a short digest of a question's terms, whatever their letter case and spacing."""
    plain = ["".join(term.casefold().split()) for term in terms]
    return hashlib.sha256(json.dumps(plain).encode()).hexdigest()[:_FINGERPRINT_DIGITS]


def of_another_question(why: str) -> DataError:
    """Return the error for predictions that do not answer the question that they are to be scored by."""
    return DataError(
        f"these predictions are for another question or table: {why}. Pass the model that made them, or put the "
        "question as it was put then."
    )


def same_key(engine: Engine, past: Sql, rows: Sql, count: int, prefix: str = "key") -> Sql:
    """Return the condition that joins `past` to `own` rows. A file may have lost the types of their key."""
    past_types, own_types = engine.columns(past), engine.columns(sql.subquery(rows))
    conditions = []
    for name, past_name in ((f"key_{number}", f"{prefix}_{number}") for number in range(count)):
        theirs, own = sql.name("past", past_name), sql.name("own", name)
        if past_types[past_name] != own_types[name]:
            theirs = sql.text("try_cast({theirs} as {kind})", theirs=theirs, kind=Sql(own_types[name]))
        if own_types[name] == "VARCHAR":
            theirs, own = (sql.text("trim({it})", it=it) for it in (theirs, own))
            if _has_idle_zeros(engine, rows, own):
                theirs, own = map(_without_zeros, (theirs, own))
        conditions.append(sql.text("{theirs} = {own}", theirs=theirs, own=own))
    return sql.joined(" and ", conditions)


def _without_zeros(text: Sql) -> Sql:
    return sql.text(r"regexp_replace({text}, '^0+(\d+)$', '\1')", text=text)


def _has_idle_zeros(engine: Engine, rows: Sql, key: Sql) -> bool:
    """Return whether a key has leading zeros, which a spreadsheet drops, and stays as distinct without them."""
    if not engine.count(sql.text("({rows}) as own where {key} like '0_%'", rows=rows, key=key)):
        return False
    select = "select count(distinct {key}) = count(distinct {bare}) from ({rows}) as own"
    return bool(engine.rows(sql.text(select, key=key, bare=_without_zeros(key), rows=rows))[0][0])
