"""How a reason speaks of features and of neighbors."""

import calendar
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from relpipe._core.evidence import Feature, Links, Relation
from relpipe._task.paths import DirectPath

_MOST_DAYS = 100_000
_CALENDAR: dict[tuple[str, str | None], str] = {
    **{("weekday", str(at)): f"on a {name}" for at, name in enumerate(calendar.day_name, start=1)},
    **{("month", str(at)): f"in {name}" for at, name in enumerate(calendar.month_name)},
}


@dataclass(frozen=True)
class Wording:
    table: str
    direct: Sequence[DirectPath]

    @property
    def rows(self) -> str:
        """The table's name in the plural, if it is one plain word."""
        noun = self.table.lower()
        if not re.fullmatch("[a-z]{3,}", noun):
            return "rows"
        if noun in ("person", "people"):
            return "people"
        if noun.endswith("s") and not noun.endswith(("ss", "us")):
            return noun
        return re.sub("(?<=[^aeiou])y$", "ie", re.sub("(s|x|ch|sh)$", r"\1e", noun)) + "s"

    def neighbors(self, relation: Relation) -> str:
        if not isinstance(relation, Links):
            several = relation.matrix.nnz and np.diff(relation.matrix.indptr).max() > 1
            return f"{self.rows} that share its {relation.name}" + " (counted once for each)" * bool(several)
        if relation.direction == "both":
            return f"{self.rows} linked by {relation.name}"
        ends = {path.forward: path.target for path in self.direct} | {
            path.backward: path.source for path in self.direct
        }
        key = ends.get(relation.name)
        role = key and re.fullmatch(
            rf"([a-z]+(?:ed|ing))(_{re.escape(self.table.lower())})?(_id)?", key.columns[0].lower()
        )
        return f"{role[1]} {self.rows}" if role else f"{self.rows} reached by {relation.name}"

    def share(self, who: str, label: str, known: tuple[int, int], guessed: tuple[int, int]) -> str:
        """Each pair is the neighbors of this class, and of any."""
        everyone = known[1] + guessed[1]
        if known[0]:
            return f"{known[0]:,} of {known[1]:,} {'labeled ' * bool(guessed[1])}{who} {_are(known[0])} {label}"
        if guessed[0]:
            return f"{guessed[0]:,} of {everyone:,} {who} {_are(guessed[0])} predicted to be {label}"
        if known[1]:
            return f"0 of {known[1]:,} {'labeled ' * bool(guessed[1])}{who} are {label}"
        return f"0 of {everyone:,} {who} are predicted to be {label}" if everyone else f"there are no {who}"


def of_number(feature: Feature, value: float, usual: tuple[float, float]) -> str:
    """`usual` are the quartiles of the feature."""
    if math.isnan(value):
        return f"{feature.name} is unknown"
    name, text = feature.name, f"{value:.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"
    low, high = " (low)", " (high)"
    if (dated := re.fullmatch(r"days\((.*)\)", feature.attribute, re.DOTALL)) and abs(value) < _MOST_DAYS:
        name, text = name.replace(dated[0], dated[1]), str(np.datetime64(math.floor(value), "D"))
        low, high = " (early)", " (late)"
    return f"{name} = {text}{low * (value < usual[0])}{high * (value > usual[1])}"


def of_indicator(feature: Feature, value: float) -> str:
    if feature.aggregate == "count":
        return f"{feature.name} = {value:.0f}"
    name, (part, _, column) = feature.name, feature.attribute.removesuffix(")").partition("(")
    if column and (word := _CALENDAR.get((part, feature.category))):
        return f"{column} is {'' if value else 'not '}{word}"
    return name if value else f"not {name}"


def _are(count: int) -> str:
    return "is" if count == 1 else "are"
