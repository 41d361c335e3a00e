"""Columns and links that are blank in the rows to predict, though the known rows have them.

One that is nearly always blank there is left out. One that is often blank there is blanked in as many known rows, so
that a method learns to do without it and is validated without it.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from relpipe._core import log
from relpipe._core.evidence import Evidence, Features, Floats, Ints, Links, Mask, Relation
from relpipe._core.names import listed, option
from relpipe._task.holdout.differences import MOST_COMPARED, sampled, shares_differ

_NEARLY_NEVER, _LESS_OFTEN = 0.05, 0.9  # filled in the rows to predict, relative to the known rows
_RARER = 3  # times. Where known rows are blank more often than that, they are weighted instead
_FEWEST_ROWS, _LEAST_SHARE = 10, 0.05  # to predict: fewer than both are no reason to give up a column
_MOST_CELLS = 2_000_000
_NUMBER_PLACEHOLDERS = (0, -1)
_PLACEHOLDERS = frozenset(
    {"0", "-1", "none", "unknown", "unassigned", "unset", "not set", "tbd", "todo", "pending", "open", "new"}
)


@dataclass(frozen=True)
class Blanks:
    """The attributes and paths that the rows to predict lack."""

    columns: Ints | None  # the features that are kept; None keeps all
    unlinked: tuple[str, ...]  # the paths along which the rows to predict have no neighbors at all
    training: Evidence  # with the kept features, and the known rows as blank as the rows to predict
    names: tuple[str, ...] = ()  # of all that is left out or blanked


def find_blanks(evidence: Evidence, asked: Ints, seed: int, can_blank: bool) -> Blanks:
    """Compare the rows to predict with the known rows, and warn of what they lack. Unless `can_blank`, leave it out."""
    if len(asked) < min(_FEWEST_ROWS, _LEAST_SHARE * len(evidence.labels)) or not len(asked):
        return Blanks(None, (), evidence)
    most = int(np.clip(_MOST_CELLS // (len(evidence.features.number_names) + 1), 1000, MOST_COMPARED))
    known, asked = sampled(evidence.known, most), sampled(asked, most)
    cells = _Cells(evidence, known, asked)
    there = cells.filled(asked)
    in_known, in_asked = cells.filled(known).mean(axis=0), there.mean(axis=0)
    ratio = in_asked / np.maximum(in_known, 1e-12)
    rarer = (in_asked < in_known) & shares_differ(in_known, len(known), in_asked, len(asked), len(cells.names))
    lost = rarer & (ratio <= _NEARLY_NEVER)
    thinned = rarer & ~lost & (ratio <= _LESS_OFTEN) & (_RARER * (1 - in_known) <= 1 - in_asked) & ~cells.is_flag
    if not can_blank:
        lost, thinned = lost | thinned, np.zeros_like(thinned)
    if not (lost | thinned).any():
        return Blanks(None, (), evidence)

    # Each known row takes the blanks of one row to predict, so that columns which are blank together stay so.
    random, blanked = np.random.default_rng(seed), {}
    donors, draws = random.integers(len(asked), size=len(evidence.known)), random.random(len(evidence.known))
    for at in np.flatnonzero(thinned):
        is_blank = there[:, [at]].toarray().ravel()[donors] == 0
        blanked[cells.names[at]] = is_blank & (draws < (1 - ratio[at]) / (1 - in_asked[at]))
    gone = [cells.names[at] for at in np.flatnonzero(lost)]
    features = _blanked(evidence.features, evidence.known, asked[donors], blanked)
    relations = list(evidence.relations)
    for name, places in evidence.paths.items():
        if name in gone or name in blanked:
            rows = evidence.known[blanked[name]] if name in blanked else np.arange(len(evidence.labels))
            for place in places:
                relations[place] = _unlinked(relations[place], rows)
    kept = np.flatnonzero(~lost[cells.attribute])
    columns = kept if len(kept) < len(cells.attribute) else None
    _warn(gone, list(blanked))
    training = replace(evidence, features=features, relations=tuple(relations))
    training = training if columns is None else training.only(columns)
    return Blanks(columns, tuple(name for name in evidence.paths if name in gone), training, (*gone, *blanked))


class _Cells:
    """Tells which attributes and listed paths a row has. A value that only stands in for a blank does not count."""

    def __init__(self, evidence: Evidence, known: Ints, asked: Ints) -> None:
        self._features = features = evidence.features
        self._links = [it for it in evidence.relations if isinstance(it, Links) and it.direction == "both"]
        attributes, self.attribute = np.unique([it.attribute for it in features.names], return_inverse=True)
        self.names: list[str] = [*attributes.tolist(), *(it.name for it in self._links)]
        # A flag has no feature for being false, which is no sign of a blank unless all rows to predict have it.
        self.is_flag = np.arange(len(self.names)) < len(attributes)
        is_value = np.array([it.aggregate != "null" for it in features.names], bool)
        is_true = np.array([it.category in ("true", "1") for it in features.names], bool)
        self.is_flag[self.attribute[is_value & ~is_true]] = False
        mine, theirs = features.take(known), features.take(asked)

        self._empty = np.array([it.default for it in features.number_names])
        is_single = np.array([it.aggregate == "value" for it in features.number_names], bool)
        for value in _NUMBER_PLACEHOLDERS:
            stands_in = _stands_in((mine.numbers == value).mean(axis=0), (theirs.numbers == value).mean(axis=0))
            self._empty[stands_in & is_single] = value
        in_known, in_asked = (each.indicators.sign().mean(axis=0) for each in (mine, theirs))
        split = len(features.number_names)
        for at in np.flatnonzero(_stands_in(in_known, in_asked) & (in_asked > in_known)):
            feature, siblings = features.indicator_names[at], self.attribute[split:] == self.attribute[split + at]
            if feature.aggregate == "equals" and str(feature.category).casefold() in _PLACEHOLDERS:
                is_value[split + at] = False
            elif feature.aggregate == "equals" and in_asked[at] > 0.95 and not in_known[at]:
                is_value[split + at] = not _names_the_class(mine.indicators[:, siblings], evidence, known)
        columns = np.flatnonzero(is_value)
        self._to_attributes = sparse.csr_array(
            (np.ones(len(columns)), (columns, self.attribute[columns])), (len(is_value), len(attributes))
        )

    def filled(self, rows: Ints) -> sparse.csc_array:
        """Return a matrix of rows by names, with a 1 where the row has a value."""
        some = self._features.take(rows)
        numbers = sparse.csr_array(~np.isnan(some.numbers) & (some.numbers != self._empty), dtype=float)
        cells = sparse.hstack([numbers, some.indicators.sign()], format="csr")
        linked = [sparse.csr_array(np.diff(it.matrix.indptr)[rows, None], dtype=float) for it in self._links]
        return sparse.hstack([cells @ self._to_attributes, *linked], format="csc").sign()


def _stands_in(in_known: Floats, in_asked: Floats) -> Mask:
    """Return whether a value is as much commoner in the rows to predict as a placeholder would be."""
    return np.asarray((1 - in_asked < _NEARLY_NEVER * (1 - in_known)) | (in_asked > 10 * in_known + 0.1))


def _names_the_class(categories: sparse.csr_array, evidence: Evidence, known: Ints) -> bool:
    """Return whether a column is a status that changes along with the label, and not a group such as a region."""
    table = categories.T @ evidence.one_hot(evidence.labels[known])
    mistakes, by_chance = len(known) - table.max(axis=1).sum(), len(known) - table.sum(axis=0).max()
    return bool(np.count_nonzero(table.sum(axis=1)) <= 3 * len(evidence.classes) and mistakes < by_chance / 2)


def _blanked(features: Features, known: Ints, donors: Ints, blanked: dict[str, Mask]) -> Features:
    """Give some known rows their donors' cells, attribute by attribute."""
    if not blanked:
        return features
    numbers = features.numbers.copy()
    for at, feature in enumerate(features.number_names):
        if (rows := blanked.get(feature.attribute)) is not None:
            numbers[known[rows], at] = numbers[donors[rows], at]
    attributes, indicators = np.array([it.attribute for it in features.indicator_names]), features.indicators
    for name, rows in blanked.items():
        if (its := attributes == name).any():
            source = np.arange(len(features))
            source[known[rows]] = donors[rows]
            cells = indicators @ sparse.diags_array(its.astype(float))
            indicators = sparse.csr_array(indicators - cells + cells[source])
    indicators = indicators.sorted_indices()
    indicators.eliminate_zeros()
    return replace(features, numbers=numbers, indicators=indicators)


def _unlinked(relation: Relation, rows: Ints) -> Relation:
    """Take some rows' neighbors from them. Along a listed path, those rows stay the neighbors of others."""
    kept = np.ones(relation.matrix.shape[0])
    kept[rows] = 0
    matrix = sparse.csr_array(sparse.diags_array(kept) @ relation.matrix).sorted_indices()
    matrix.eliminate_zeros()
    return replace(relation, matrix=matrix)


def _warn(gone: list[str], blanked: list[str]) -> None:
    undo = f"{option('split', 'kfold')} learns from everything."
    if gone:
        log.warn(f"Not learned from, as blank in the rows to predict: {listed(plain_names(gone))}. {undo}")
    if blanked:
        log.warn(
            "Blank in many rows to predict, and so hidden in as many known rows while learning: "
            f"{listed(plain_names(blanked))}. {undo}"
        )


def plain_names(attributes: list[str] | tuple[str, ...]) -> list[str]:
    """Name a date once, and not by its days, its month and its weekday."""
    parts = (name.partition("(") for name in attributes)
    return list(dict.fromkeys(c[:-1] if b and a in ("days", "month", "weekday") else a + b + c for a, b, c in parts))
