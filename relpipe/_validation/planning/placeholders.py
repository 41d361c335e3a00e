"""Which attributes a row has. A value that only stands in for one that is not yet there does not count."""

import numpy as np
from scipy import sparse

from relpipe._core.differences import shares_differ
from relpipe._core.evidence import Evidence, Floats, Ints, Links, Mask
from relpipe._validation.planning.periods import is_time

NEARLY_NEVER = 0.05  # in the rows to predict, relative to the known rows
_NUMBERS = (0, -1)
_WORDS = frozenset(
    {"0", "-1", "none", "unknown", "unassigned", "unset", "not set", "tbd", "todo", "pending", "open", "new"}
)
_MOST_KINDS = 50  # of event in a related table
_FEW_CLASSES, _MOST = 4, 0.7


class Cells:
    """Tells which attributes and listed paths rows have, given samples of the known rows and of those to predict."""

    def __init__(self, evidence: Evidence, known: Ints, asked: Ints) -> None:
        self._features = features = evidence.features
        self._links = [it for it in evidence.relations if isinstance(it, Links) and it.direction == "both"]
        self._mine, self._theirs = features.take(known), features.take(asked)
        self._truth, self._entities = evidence.one_hot(evidence.labels[known]), set(evidence.paths)
        self._in_known, self._in_asked = (it.indicators.sign().mean(axis=0) for it in (self._mine, self._theirs))
        attributes, self.attribute = np.unique([it.attribute for it in features.names], return_inverse=True)
        self.names: list[str] = [*attributes.tolist(), *(it.name for it in self._links)]
        is_value = np.array([it.aggregate != "null" for it in features.names], bool)
        # A flag has no feature for being false, which is no sign of a blank unless all rows to predict have it.
        is_true = np.array([it.category in ("true", "1") for it in features.names], bool)
        self.is_flag = np.arange(len(self.names)) < len(attributes)
        self.is_flag[self.attribute[is_value & ~is_true]] = False

        # History grows and ages with time by design. It is lacking only if it is blank.
        self._of_history = np.array([it.aggregate == "history" for it in features.number_names], bool)
        self.is_history = np.isin(np.arange(len(self.names)), self.attribute[np.flatnonzero(self._of_history)])
        self._empty = self._number_placeholders()
        is_value[len(features.number_names) :] &= ~self._category_placeholders()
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

    def unfinished(self, order: str | None) -> Mask:
        """Return the names that the rows to predict have, but not yet in full. `order` sets those rows apart anyway."""
        features, found = self._features, np.zeros(len(self.names), bool)
        # A count that has hardly begun, such as the votes for a film that is not out yet.
        mine = np.sort(np.nan_to_num(self._mine.numbers, nan=np.inf), axis=0)
        lower = (self._theirs.numbers < mine[int(NEARLY_NEVER * len(mine))]).mean(axis=0)
        counts = (lower > 0.9) & (mine[0] >= 0) & np.isfinite(mine[len(mine) // 2]) & ~self._of_history
        counts &= shares_differ(lower, len(self._theirs), NEARLY_NEVER, len(mine), len(lower))
        for at in np.flatnonzero(counts):
            if features.number_names[at].name != order and not is_time(features.number_names[at], mine[:, at]):
                found[self.attribute[at]] = True
        # A kind of event that comes with the label, such as the closing of a case. It shows in all of its table.
        paths = set() if features.has_history else self._paths_with_closing_events()  # a time has already cut those
        closed = [
            at for at, it in enumerate(features.names) if any(f"{it.path}.".startswith(f"{path}.") for path in paths)
        ]
        found[self.attribute[closed]] = True
        return found

    def _paths_with_closing_events(self) -> set[str]:
        names, of_indicator = self._features.indicator_names, self.attribute[len(self._features.number_names) :]
        absent = self._in_asked < NEARLY_NEVER * self._in_known
        absent &= shares_differ(self._in_known, len(self._mine), self._in_asked, len(self._theirs), len(names))
        absent &= np.array(
            [it.aggregate == "exists" and not it.own and it.attribute not in self._entities for it in names], bool
        )
        found = set()
        for attribute in np.unique(of_indicator[absent]):
            having = self._mine.indicators[:, absent & (of_indicator == attribute)].sum(axis=1) > 0
            of_classes = having @ self._truth / np.maximum(self._truth.sum(axis=0), 1)
            is_usual = having.mean() > _MOST or (len(of_classes) <= _FEW_CLASSES and of_classes.max() > _MOST)
            if is_usual and np.count_nonzero(of_indicator == attribute) <= 3 * _MOST_KINDS:
                found.add(names[int(np.argmax(of_indicator == attribute))].path)
        return found

    def _number_placeholders(self) -> Floats:
        """Return for each number the value that means that it has none."""
        names, mine, theirs = self._features.number_names, self._mine.numbers, self._theirs.numbers
        empty = np.array([it.default for it in names])
        measured = np.array([it.aggregate != "rows" for it in names], bool) & ~self._of_history
        for value in _NUMBERS:
            empty[measured & _stands_in((mine == value).mean(axis=0), (theirs == value).mean(axis=0))] = value
        return empty

    def _category_placeholders(self) -> Mask:
        """Return the categories that are a word for a blank, or a status that changes along with the label."""
        names, of_indicator = self._features.indicator_names, self.attribute[len(self._features.number_names) :]
        found, classes = np.zeros(len(names), bool), self._truth.shape[1]
        for at in np.flatnonzero(_stands_in(self._in_known, self._in_asked) & (self._in_asked > self._in_known)):
            if names[at].aggregate == "equals" and str(names[at].category).casefold() in _WORDS:
                found[at] = True
            elif names[at].aggregate == "equals" and self._in_asked[at] > 0.95:  # or is it a group, such as a region?
                table = self._mine.indicators[:, of_indicator == of_indicator[at]].T @ self._truth
                mistakes, by_chance = (
                    len(self._truth) - it for it in (table.max(axis=1).sum(), table.sum(axis=0).max())
                )
                found[at] = np.count_nonzero(table.sum(axis=1)) <= 3 * classes and mistakes < by_chance / 2
        return found


def _stands_in(in_known: Floats, in_asked: Floats) -> Mask:
    """Return whether a value is as much commoner in the rows to predict as a placeholder would be."""
    return np.asarray((1 - in_asked < NEARLY_NEVER * (1 - in_known)) | (in_asked > 10 * in_known + 0.1))
