"""How a reason speaks of features and of neighbors."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from relpipe._evidence import Feature, Links, Relation
from relpipe._views.paths import DirectPath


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
            return f"{self.rows} that share its {relation.name}"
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
        return f"0 of {everyone:,} {who} are {label}" if everyone else f"there are no {who}"


def of_number(feature: Feature, value: float) -> str:
    if math.isnan(value):
        return f"{feature.name} is unknown"
    return f"{feature.name} = {value:.0f}" if 1000 <= abs(value) < 1e15 else f"{feature.name} = {value:.4g}"


def of_mark(feature: Feature, value: float) -> str:
    if feature.aggregate == "count":
        return f"{feature.name} = {value:.0f}"
    return feature.name if value else f"not {feature.name}"


def _are(count: int) -> str:
    return "is" if count == 1 else "are"
