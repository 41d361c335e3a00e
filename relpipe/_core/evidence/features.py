"""The content of the rows, as a learner reads it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import numpy.typing as npt
from scipy import sparse

from relpipe._core.evidence.arrays import Cached, Floats, Ints
from relpipe._core.evidence.combinations import Combination

CYCLE_PREFIXES = ("month(", "weekday(", "hour(", "time_of_day(", "day_of_week(", "day_of_month(", "day_of_year(")


class Feature(NamedTuple):
    """The name and the origin of one column of `Features`."""

    name: str
    path: str
    attribute: str  # the column that it was made from, with its path
    # One of value, equals, null, rows, exists, count, mode, sum, avg, min, max, history, component and combination.
    aggregate: str
    category: str | None = None
    own: bool = True  # whether the column is in the target table
    kept: float = 1.0  # after a selection, the share of its attribute's indicators that are left

    @property
    def is_of_calendar(self) -> bool:
        """Whether it is a part of a date that comes round again, such as its month or its hour."""
        return self.attribute.startswith(CYCLE_PREFIXES)

    @property
    def default(self) -> float:
        """The value of a number in a row that has no cell of it."""
        return 0.0 if self.aggregate in ("rows", "sum") else np.nan


@dataclass(frozen=True)
class Text(Cached):
    """A column that is read whole, for its n-grams."""

    attribute: str  # the column with its path. Its words, if they are features, have the same
    values: npt.NDArray[np.object_]  # the distinct ones
    of_row: Ints  # each row's place in `values`, or -1 for a blank

    def take(self, rows: Ints) -> Text:
        return replace(self, of_row=self.of_row[rows])


@dataclass(frozen=True)
class Objects:
    """What the rows reach along one path, before aggregation: the rows of its last table, or shared entities."""

    reach: sparse.csr_array  # (rows, objects): how often a row reaches each
    # Of a to-many path, by attribute: the objects' numbers, or how often each of them has each category.
    values: Mapping[str, sparse.csr_array | Floats] = field(default_factory=dict)

    def take(self, rows: Ints) -> Objects:
        return replace(self, reach=self.reach[rows])


@dataclass(frozen=True)
class Features(Cached):
    """The content of the rows in two blocks: dense numbers, NaN where unknown, and sparse indicators and counts.

    Only a stack reads the `texts`, which are no columns. The `objects` are fetched only for randomization tests.
    """

    numbers: Floats
    number_names: tuple[Feature, ...]
    indicators: sparse.csr_array
    indicator_names: tuple[Feature, ...]
    texts: tuple[Text, ...] = ()
    objects: tuple[Objects, ...] = ()
    combinations: tuple[Combination, ...] = ()  # which the last of the numbers are

    def __len__(self) -> int:
        return len(self.numbers)

    def take(self, rows: Ints) -> Features:
        texts, objects = tuple(it.take(rows) for it in self.texts), tuple(it.take(rows) for it in self.objects)
        return replace(self, numbers=self.numbers[rows], indicators=self.indicators[rows], texts=texts, objects=objects)

    def numbers_by_name(self) -> dict[str, Floats]:
        return {feature.name: column for feature, column in zip(self.number_names, self.numbers.T, strict=True)}

    def with_combinations(self, combinations: Sequence[Combination]) -> Features:
        """Return the features with some combinations of them as further numbers."""
        paths = {feature.name: feature.path for feature in self.number_names}
        names = tuple(
            Feature(combination.name, paths[combination.operands[0]], combination.name, "combination")
            for combination in combinations
        )
        columns = self.numbers_by_name()
        values = [combination.values(columns) for combination in combinations]
        numbers = np.column_stack([self.numbers, *values])
        return replace(self, numbers=numbers, number_names=self.number_names + names, combinations=tuple(combinations))

    @property
    def names(self) -> tuple[Feature, ...]:
        """The numbers and then the indicators, which is the order in which columns are numbered."""
        return (*self.number_names, *self.indicator_names)

    @property
    def has_history(self) -> bool:
        return any(each.aggregate == "history" for each in self.number_names)

    def matrix(self) -> sparse.csr_array:
        """Return all columns as one sparse matrix, in which an unknown number is still NaN."""
        return sparse.hstack([sparse.csr_array(self.numbers), self.indicators], format="csr")

    def only(self, columns: Ints) -> Features:
        """Keep some columns, and record for each indicator how much of its attribute is left.

        A text goes with the last of its words.
        """
        names = self.names
        gone = {each.attribute for each in names} - {names[at].attribute for at in columns}
        split = len(self.number_names)
        numbers, indicators = np.sort(columns[columns < split]), np.sort(columns[columns >= split]) - split
        attribute = np.unique([each.attribute for each in self.indicator_names], return_inverse=True)[1]
        support = np.bincount(self.indicators.indices, minlength=len(attribute)) + 1e-9
        kept = (
            np.bincount(attribute[indicators], support[indicators], len(attribute))[attribute]
            / np.bincount(attribute, support)[attribute]
        )
        return Features(
            self.numbers if len(numbers) == split else self.numbers.take(numbers, axis=1),
            tuple(self.number_names[at] for at in numbers),
            self.indicators[:, indicators],
            tuple(
                self.indicator_names[at]._replace(kept=self.indicator_names[at].kept * kept[at]) for at in indicators
            ),
            tuple(each for each in self.texts if each.attribute not in gone),
            self.objects,
        )
