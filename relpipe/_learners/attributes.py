"""Regroup feature columns by the attribute they came from, for learners that split or count by attribute."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from relpipe._core.evidence import Feature, Features, Floats, Ints


@dataclass(frozen=True)
class Nominal:
    """A categorical attribute with one category per row, stored as one-hot indicator columns."""

    name: str
    columns: Ints
    values: tuple[str | None, ...]  # None stands for NULL

    def codes(self, features: Features) -> Ints:
        """Return each row's category as a position in `columns`, or `len(columns)` if it has none of them."""
        cells = features.indicators[:, self.columns].tocoo()
        codes = np.full(len(features), len(self.columns))
        codes[cells.row] = cells.col
        return codes

    def test(self, code: int) -> str:
        """Return the condition that a code stands for, as text."""
        if code == len(self.values):
            return f"{self.name} is " + ("false" if self.values[-1] in ("true", "1") else "absent")
        value = self.values[code]
        return f"{self.name} is null" if value is None else f"{self.name} = '{value}'"


def columns_by_attribute(names: Sequence[Feature], *aggregates: str) -> dict[str, Ints]:
    """Return the positions of the features that have one of these aggregates, grouped by attribute."""
    found = defaultdict(list)
    for column, feature in enumerate(names):
        if feature.aggregate in aggregates:
            found[feature.attribute].append(column)
    return {attribute: np.array(columns) for attribute, columns in found.items()}


def nominals(features: Features, *, modes: bool = False) -> list[Nominal]:
    """Return the single-valued categorical attributes and, with `modes`, the modes of the many-valued ones."""
    names, numeric = features.indicator_names, {feature.attribute for feature in features.number_names}
    groups = {name: it for name, it in columns_by_attribute(names, "equals", "null").items() if name not in numeric}
    if modes:
        groups |= {f"mode({name})": group for name, group in columns_by_attribute(names, "mode").items()}
    return [Nominal(name, columns, tuple(names[at].category for at in columns)) for name, columns in groups.items()]


def multisets(features: Features) -> dict[str, Ints]:
    """Return, for each many-valued attribute, the columns that say how often a row reaches each category."""
    names = features.indicator_names
    return columns_by_attribute(names, "exists") | columns_by_attribute(names, "count")


def class_counts(codes: Ints, size: int, weighted_classes: Floats) -> Floats:
    """Sum the rows' class weights (rows, classes) by code, giving (codes, classes) with at least `size` codes."""
    return np.column_stack([np.bincount(codes, column, minlength=size) for column in weighted_classes.T])


def count_combinations(codes: np.ndarray, truth: Floats) -> tuple[dict[tuple[Any, ...], Floats], Floats]:
    """Return the class counts of each distinct row of `codes`, as a dict and as a (rows, classes) array."""
    combinations, which = np.unique(codes, axis=0, return_inverse=True)
    counts = class_counts(which, len(combinations), truth)
    return dict(zip(map(tuple, combinations.tolist()), counts, strict=True)), counts[which]


def neighbor_modes(neighbors: Floats) -> Ints:
    """Return the neighbors' most common class, as (rows, relations).

    It is the number of classes where a row has no neighbor.
    """
    return np.asarray(np.where(neighbors.any(axis=2), neighbors.argmax(axis=2), neighbors.shape[2]))
