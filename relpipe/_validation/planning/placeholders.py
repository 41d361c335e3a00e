"""Which attributes a row has. A placeholder, which only stands in for a value that is not yet there, does not count."""

import numpy as np
from scipy import sparse

from relpipe._core.differences import shares_differ
from relpipe._core.evidence import Evidence, Floats, Ints, Links, Mask
from relpipe._validation.planning.columns import is_time

NEARLY_NEVER = 0.05  # how often something occurs in the rows to predict, relative to the known rows

_PLACEHOLDER_NUMBERS = (0, -1)
_PLACEHOLDER_WORDS = frozenset(
    {"0", "-1", "none", "unknown", "unassigned", "unset", "not set", "tbd", "todo", "pending", "open", "new"}
)
# One of those is a placeholder if the rows to predict have it so many times as often as the known rows, and a margin.
_TIMES_AS_OFTEN = 10
_MARGIN = 0.1  # of the rows to predict
_MOST_STATUSES_PER_CLASS = 3  # categories. A column with more holds groups, such as regions, rather than a status
_MOST_STATUS_ERRORS = 0.5  # of the errors of the commonest class, that are left if a status predicts the label
_LEAST_SHARE_BELOW = 0.9  # of the rows to predict, whose count is under nearly all known ones if it has hardly begun
_USUAL_SHARE = 0.7  # of the known rows, or of one class, that have a closing event
_FEW_CLASSES = 4  # up to which one class is enough for that. Of many classes, one may have an event by chance
_MOST_KINDS_OF_EVENT = 150  # categories. A column with more names things, such as products


class FilledAttributes:
    """Tells which attributes and listed paths rows have, given samples of the known rows and of those to predict."""

    def __init__(self, evidence: Evidence, known: Ints, to_predict: Ints) -> None:
        features = evidence.features
        self._features = features
        self._known = features.take(known)
        self._to_predict = features.take(to_predict)
        self._one_hot = evidence.one_hot(evidence.labels[known])
        self._paths = set(evidence.paths)
        self._links = [
            relation for relation in evidence.relations if isinstance(relation, Links) and relation.direction == "both"
        ]
        # The share of the rows that have each indicator.
        self._known_shares = self._known.indicators.sign().mean(axis=0)
        self._shares_to_predict = self._to_predict.indicators.sign().mean(axis=0)

        attributes, attribute_of_feature = np.unique(
            [feature.attribute for feature in features.names], return_inverse=True
        )
        self.names: list[str] = [*attributes.tolist(), *(links.name for links in self._links)]
        self.attribute_of_feature = attribute_of_feature  # as a position in `names`
        self._attribute_count = len(attributes)
        self._attribute_of_indicator = attribute_of_feature[len(features.number_names) :]
        self._is_history_number = np.array([feature.aggregate == "history" for feature in features.number_names], bool)
        self._blank_numbers = self._find_blank_numbers()
        self._features_to_attributes = self._map_values_to_attributes()

    @property
    def is_flag(self) -> Mask:
        """Whether each name is a flag. A flag has no feature for being false, so being false looks like a blank."""
        has_other_value = np.array(
            [feature.aggregate != "null" and feature.category not in ("true", "1") for feature in self._features.names],
            bool,
        )
        is_attribute = np.arange(len(self.names)) < self._attribute_count
        return is_attribute & ~self._names_of(np.flatnonzero(has_other_value))

    @property
    def is_history(self) -> Mask:
        """Whether each name sums up past events. History grows and ages with time by design."""
        return self._names_of(np.flatnonzero(self._is_history_number))

    def of(self, rows: Ints) -> sparse.csc_array:
        """Return a matrix of some rows by the `names`, with a 1 where the row has a value or a link."""
        features = self._features.take(rows)
        has_number = ~np.isnan(features.numbers) & (features.numbers != self._blank_numbers)
        cells = sparse.hstack([sparse.csr_array(has_number, dtype=float), features.indicators.sign()], format="csr")
        degrees = [sparse.csr_array(np.diff(links.matrix.indptr)[rows, None], dtype=float) for links in self._links]
        return sparse.hstack([cells @ self._features_to_attributes, *degrees], format="csc").sign()

    def unfinished(self, order_name: str | None = None) -> Mask:
        """Return whether each name is one that the rows to predict have, but not yet in full.

        `order_name` is that of a number in which they lie beyond the known rows anyway, and which is spared.
        """
        return self._names_of(self._counts_hardly_begun(order_name) + self._features_of_unclosed_tables())

    def _names_of(self, features: Ints | list[int]) -> Mask:
        """Return whether each name has one of the features at these positions."""
        return np.isin(np.arange(len(self.names)), self.attribute_of_feature[features])

    def _counts_hardly_begun(self, order_name: str | None) -> list[int]:
        """Return the counts that are far lower in the rows to predict, like the votes for a film that is not out."""
        ascending = np.sort(np.nan_to_num(self._known.numbers, nan=np.inf), axis=0)
        known_count = len(ascending)
        is_mostly_filled = np.isfinite(ascending[known_count // 2])
        is_count = (ascending[0] >= 0) & is_mostly_filled & ~self._is_history_number
        share_below = (self._to_predict.numbers < ascending[int(NEARLY_NEVER * known_count)]).mean(axis=0)
        is_clear = shares_differ(share_below, len(self._to_predict), NEARLY_NEVER, known_count, len(share_below))
        names = self._features.number_names
        return [
            column
            for column in np.flatnonzero(is_count & is_clear & (share_below > _LEAST_SHARE_BELOW)).tolist()
            if names[column].name != order_name
            and not (names[column].is_of_calendar or is_time(names[column], ascending[:, column]))
        ]

    def _features_of_unclosed_tables(self) -> list[int]:
        """Return all features of the related tables in which the rows to predict lack a closing event.

        That is a kind of event that comes with the label, such as the closing of a case. It shows in all of its table.
        """
        if self._features.has_history:  # a time has already cut off such events
            return []
        prefixes = tuple(f"{path}." for path in self._paths_with_closing_events())
        return [
            position for position, feature in enumerate(self._features.names) if f"{feature.path}.".startswith(prefixes)
        ]

    def _paths_with_closing_events(self) -> set[str]:
        """Return the paths to kinds of event that most known rows have, and the rows to predict nearly never."""
        names = self._features.indicator_names
        is_kind_of_event = np.array(
            [name.aggregate == "exists" and not name.own and name.attribute not in self._paths for name in names], bool
        )
        is_clear = shares_differ(
            self._known_shares, len(self._known), self._shares_to_predict, len(self._to_predict), len(names)
        )
        is_absent = is_kind_of_event & is_clear & (self._shares_to_predict < NEARLY_NEVER * self._known_shares)
        paths = set()
        for attribute in np.unique(self._attribute_of_indicator[is_absent]):
            columns = np.flatnonzero(self._attribute_of_indicator == attribute)
            has_absent_kind = self._known.indicators[:, columns[is_absent[columns]]].sum(axis=1) > 0
            if len(columns) <= _MOST_KINDS_OF_EVENT and self._is_usual(has_absent_kind):
                paths.add(names[columns[0]].path)
        return paths

    def _is_usual(self, in_known: Mask) -> bool:
        """Return whether most known rows have something or, where classes are few, most rows of one class."""
        class_shares = in_known @ self._one_hot / np.maximum(self._one_hot.sum(axis=0), 1)
        is_usual_in_a_class = len(class_shares) <= _FEW_CLASSES and class_shares.max() > _USUAL_SHARE
        return bool(in_known.mean() > _USUAL_SHARE or is_usual_in_a_class)

    def _find_blank_numbers(self) -> Floats:
        """Return for each number the value that means that a row has none: a placeholder, or else its default."""
        names = self._features.number_names
        blank_numbers = np.array([feature.default for feature in names])
        is_measured = np.array([feature.aggregate != "rows" and not feature.is_of_calendar for feature in names], bool)
        is_measured &= ~self._is_history_number
        for number in _PLACEHOLDER_NUMBERS:
            known_shares = (self._known.numbers == number).mean(axis=0)
            shares_to_predict = (self._to_predict.numbers == number).mean(axis=0)
            blank_numbers[is_measured & _is_as_common_as_a_placeholder(known_shares, shares_to_predict)] = number
        return blank_numbers

    def _map_values_to_attributes(self) -> sparse.csr_array:
        """Return a matrix of features by attributes, with a 1 where the feature shows a real value of the attribute."""
        is_value = np.array([feature.aggregate != "null" for feature in self._features.names], bool)
        is_value[len(self._features.number_names) :] &= ~self._find_placeholder_categories()
        values = np.flatnonzero(is_value)
        shape = (len(is_value), self._attribute_count)
        return sparse.csr_array((np.ones(len(values)), (values, self.attribute_of_feature[values])), shape)

    def _find_placeholder_categories(self) -> Mask:
        """Return whether each indicator is a word for a blank, or a status that changes along with the label."""
        names = self._features.indicator_names
        is_suspect = _is_as_common_as_a_placeholder(self._known_shares, self._shares_to_predict)
        is_suspect &= self._shares_to_predict > self._known_shares
        is_placeholder = np.zeros(len(names), bool)
        for column in np.flatnonzero(is_suspect):
            if names[column].aggregate != "equals" or names[column].is_of_calendar:
                continue
            if str(names[column].category).casefold() in _PLACEHOLDER_WORDS:
                is_placeholder[column] = True
            elif self._shares_to_predict[column] > 1 - NEARLY_NEVER:
                is_placeholder[column] = self._is_status(self._attribute_of_indicator[column])
        return is_placeholder

    def _is_status(self, attribute: int) -> bool:
        """Return whether an attribute has few categories among the known rows, which tell much of the label."""
        categories_by_classes = self._known.indicators[:, self._attribute_of_indicator == attribute].T @ self._one_hot
        known_count, class_count = self._one_hot.shape
        errors_by_category = known_count - categories_by_classes.max(axis=1).sum()
        errors_of_commonest_class = known_count - categories_by_classes.sum(axis=0).max()
        are_few = np.count_nonzero(categories_by_classes.sum(axis=1)) <= _MOST_STATUSES_PER_CLASS * class_count
        return bool(are_few and errors_by_category < _MOST_STATUS_ERRORS * errors_of_commonest_class)


def _is_as_common_as_a_placeholder(known_shares: Floats, shares_to_predict: Floats) -> Mask:
    """Return whether the rows to predict nearly never have any other value, or have this one far more often."""
    has_nearly_no_other = 1 - shares_to_predict < NEARLY_NEVER * (1 - known_shares)
    is_far_commoner = shares_to_predict > _TIMES_AS_OFTEN * known_shares + _MARGIN
    return np.asarray(has_nearly_no_other | is_far_commoner)
