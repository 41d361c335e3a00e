"""The contingency-table classifier of Dhurandhar and Dobra.

It predicts the most common class among the examples with the same combination of values, a line of the table. The paper
applies it after feature selection. So where the attributes are too many for their combinations to recur, those that
predict best are picked first.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from relpipe._core.evidence import Features, Floats, Ints
from relpipe._learners.attributes import Nominal, class_counts, count_combinations, neighbor_modes, nominals
from relpipe._learners.base import Conditional, Examples, with_prior

_ROWS_PER_LINE = 3
_MOST_CANDIDATES = 100
_MOST_PICKED = 12


@dataclass(frozen=True)
class Binned:
    """A number cut into bins, with one more bin for missing values."""

    name: str
    column: int
    edges: Floats

    def codes(self, features: Features) -> Ints:
        values = features.numbers[:, self.column]
        return np.where(np.isnan(values), len(self.edges) + 1, np.searchsorted(self.edges, values))


@dataclass(frozen=True)
class Indicated:
    """A binary attribute: whether an indicator column is set."""

    name: str
    column: int

    def codes(self, features: Features) -> Ints:
        return np.asarray(features.indicators[:, [self.column]].toarray()[:, 0] > 0, dtype=int)


@dataclass(frozen=True)
class NeighborMode:
    """The most common class among a row's neighbors along one relation, as an attribute."""

    name: str
    relation: int


_Attribute = Nominal | Binned | Indicated | NeighborMode


@dataclass(frozen=True)
class ContingencyTable:
    """A fitted table of class counts for each combination of attribute values."""

    attributes: Sequence[_Attribute]
    lines: dict[tuple[int, ...], Floats]  # class counts for each combination of values
    prior: Floats

    def given(self, features: Features) -> Conditional:
        content = [
            each.relation if isinstance(each, NeighborMode) else each.codes(features) for each in self.attributes
        ]

        def conditional(rows: Ints, neighbors: Floats) -> Floats:
            modes, nothing = neighbor_modes(neighbors), np.zeros(len(self.prior))
            codes = [modes[:, column] if isinstance(column, int) else column[rows] for column in content]
            counts = [self.lines.get(tuple(line), nothing) for line in stack_codes(codes, len(rows)).tolist()]
            return with_prior(np.reshape(counts, (len(rows), len(self.prior))), self.prior)

        return conditional

    def describe(self) -> list[str]:
        names = ", ".join(attribute.name for attribute in self.attributes)
        return [f"A table of {len(self.lines):,} lines over: {names or 'nothing'}"]


def fit(examples: Examples, seed: int) -> ContingencyTable:
    """Pick the attributes, and count the classes for each combination of their values."""
    attributes = _attributes(examples)
    codes = codes_of(attributes, examples.features, examples.neighbors)
    picked = _pick(codes, examples)
    lines, _ = count_combinations(stack_codes([codes[at] for at in picked], len(examples.labels)), examples.truth)
    return ContingencyTable([attributes[at] for at in picked], lines, examples.prior)


def codes_of(attributes: Sequence[_Attribute], features: Features, neighbors: Floats) -> list[Ints]:
    """Return each attribute's code for every row."""
    modes = neighbor_modes(neighbors)
    return [modes[:, each.relation] if isinstance(each, NeighborMode) else each.codes(features) for each in attributes]


def stack_codes(codes: Sequence[Ints], rows: int) -> Ints:
    """Stack codes as columns, after a constant column that gives rows a key even with no attributes."""
    return np.column_stack([np.zeros(rows, int), *codes])


def _attributes(examples: Examples) -> list[_Attribute]:
    """Return the candidates: neighbor modes, categories, binned numbers and the most predictive indicators."""
    features, truth = examples.features, examples.truth
    found: list[_Attribute] = [NeighborMode(f"mode({name})", at) for at, name in enumerate(examples.relation_names)]
    found += nominals(features)
    for column, feature in enumerate(features.number_names):
        values = features.numbers[:, column][~np.isnan(features.numbers[:, column])]
        if len(steps := np.unique(values)) > 1:
            edges = steps[:-1] if len(steps) <= 10 else np.quantile(values, [0.2, 0.4, 0.6, 0.8])
            found.append(Binned(feature.name, column, edges))
    counts = features.indicators.T @ truth
    expected = counts.sum(axis=1, keepdims=True) * examples.prior
    chi_square = (np.square(counts - expected) / np.maximum(expected, 1e-9)).sum(axis=1)
    names = features.indicator_names
    indicators = [at for at in np.argsort(-chi_square, kind="stable") if names[at].aggregate == "exists"]
    return found + [Indicated(names[at].name, at) for at in indicators[:_MOST_CANDIDATES]]


def _pick(codes: Sequence[Ints], examples: Examples) -> list[int]:
    """Keep all attributes if their table is tiny or well filled; else pick greedily by leave-one-out likelihood."""
    rows, truth = len(examples.labels), examples.truth
    if len(codes) <= 2 or len(np.unique(stack_codes(codes, rows), axis=0)) * _ROWS_PER_LINE <= rows:
        return list(range(len(codes)))

    def refined(line: Ints, at: int) -> Ints:
        return np.unique(line * (codes[at].max() + 1) + codes[at], return_inverse=True)[1]

    def likelihood(line: Ints) -> float:
        others = class_counts(line, 0, truth)[line] - truth
        return float(np.log(with_prior(others, examples.prior)[np.arange(rows), examples.labels]).sum())

    picked: list[int] = []
    line = np.zeros(rows, int)
    while len(picked) < _MOST_PICKED:
        scores = [likelihood(refined(line, at)) for at in range(len(codes))]
        if max(scores) <= likelihood(line) + 1e-9:
            break
        picked.append(int(np.argmax(scores)))
        line = refined(line, picked[-1])
    return picked
