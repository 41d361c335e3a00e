"""How a reason speaks of features and of neighbors."""

import re
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from relpipe._core.evidence import Feature, Links, Relation
from relpipe._core.names import plural
from relpipe._features.plan import Plan
from relpipe._features.wording import Describe, Quartiles, describe_feature

_ALIKE = {"moments": "count", "overdue": "since_last"}


@dataclass(frozen=True)
class Wording:
    """Puts the features and the neighbors of a plan's rows into words."""

    plan: Plan

    @cached_property
    def _describers(self) -> dict[tuple[str, str], Describe]:
        return {(attribute.path.name, attribute.name): attribute.describe for attribute in self.plan.attributes}

    def feature(self, feature: Feature, value: float, quartiles: Quartiles) -> str:
        """Describe a feature's value in the words of its feature kind."""
        return self._describers.get((feature.path, feature.attribute), describe_feature)(feature, value, quartiles)

    @cached_property
    def _subjects(self) -> dict[str, Hashable]:
        return {
            name: (series.path.name, it.column, it.category)
            if it.column
            else (series.path.name, _ALIKE.get(it.function, it.function))
            for series in self.plan.history
            for name, it, _ in series.features()
        }

    def subject(self, feature: Feature) -> Hashable:
        """Return what a feature is about. In history, all spans and statistics of one column share that."""
        return self._subjects.get(feature.name, feature.name)

    @property
    def rows(self) -> str:
        """The table's name in the plural, if it is one plain word."""
        noun = self.plan.target.table.name.lower()
        return plural(noun) if re.fullmatch("[a-z]{3,}", noun) else "rows"

    def neighbors(self, relation: Relation) -> str:
        """Name the neighbors along a relation, such as "cited papers"."""
        if not isinstance(relation, Links):
            several = relation.matrix.nnz and np.diff(relation.matrix.indptr).max() > 1
            return f"{self.rows} that share its {relation.name}" + " (counted once for each)" * bool(several)
        if relation.direction == "both":
            return f"{self.rows} linked by {relation.name}"
        direct, table = self.plan.paths.direct, re.escape(self.plan.target.table.name.lower())
        ends = {path.forward: path.target for path in direct} | {path.backward: path.source for path in direct}
        key = ends.get(relation.name)
        role = key and re.fullmatch(rf"([a-z]+(?:ed|ing))(_{table})?(_id)?", key.columns[0].lower())
        return f"{role[1]} {self.rows}" if role else f"{self.rows} reached by {relation.name}"

    def share(self, who: str, label: str, known: tuple[int, int], guessed: tuple[int, int]) -> str:
        """Say how many neighbors have a class. Each pair counts those of this class, and those of any."""
        everyone = known[1] + guessed[1]
        if known[0]:
            return f"{known[0]:,} of {known[1]:,} {'labeled ' * bool(guessed[1])}{who} {_are(known[0])} {label}"
        if guessed[0]:
            return f"{guessed[0]:,} of {everyone:,} {who} {_are(guessed[0])} predicted to be {label}"
        if known[1]:
            return f"0 of {known[1]:,} {'labeled ' * bool(guessed[1])}{who} are {label}"
        return f"0 of {everyone:,} {who} are predicted to be {label}" if everyone else f"there are no {who}"


def _are(count: int) -> str:
    return "is" if count == 1 else "are"
