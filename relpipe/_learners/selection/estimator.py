"""mRMR as a scikit-learn selector."""

import warnings
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from relpipe._core.checks import check_choice, feature_count
from relpipe._core.errors import UsageError
from relpipe._core.option_table import SELECTIONS
from relpipe._learners.selection import mrmr
from relpipe._learners.selection.levels import Levels

_MOST_CATEGORIES = 9


class MRMR(SelectorMixin, BaseEstimator):  # type: ignore[misc]
    """Pick the features that say the most about the class and the least about each other.

    Takes an array, a sparse matrix or a DataFrame. A number with more than ten values is cut at its quintiles, and NaN
    is a value. Of a DataFrame's other columns, the nine commonest recurring values count, and the rest are one.

    Args:
        features: A count, or a share such as "10%". Constant features are never picked, so there may be fewer.
        selection: "difference", "quotient", or "relevance" to ignore redundancy.

    Attributes:
        selected_: The picked columns, in the order of picking.
        relevance_: The mutual information of each with the class, in nats.
        redundancy_: Its mean mutual information with the earlier picks.

    Examples:
        >>> import relpipe
        >>> X = [[0, 0, 1], [0, 0, 0], [1, 1, 1], [1, 1, 0]]  # the first two columns are the class, the third is noise
        >>> relpipe.MRMR(features=1).fit(X, ["a", "a", "b", "b"]).selected_.tolist()
        [0]
    """

    def __init__(self, features: int | str = 10, *, selection: str = "difference") -> None:
        self.features = features
        self.selection = selection

    def fit(self, X: Any, y: Any) -> Self:
        """Rank the columns of `X` against the labels `y`, and keep the best."""
        check_choice("selection", self.selection, SELECTIONS)
        if self.features == "auto":
            raise UsageError(
                "MRMR takes a count or a share as features. To choose one, search over it with GridSearchCV."
            )
        if isinstance(X, pd.DataFrame) and not all(map(pd.api.types.is_numeric_dtype, set(X.dtypes))):
            X = X.apply(lambda column: column if pd.api.types.is_numeric_dtype(column) else _encode(column))
        X, y = validate_data(self, X, y, accept_sparse="csr", dtype=np.float64, ensure_all_finite="allow-nan")
        check_classification_targets(y)
        matrix = sparse.csr_array(X, copy=True)
        matrix.sum_duplicates()
        levels, names = Levels.of(matrix), getattr(self, "feature_names_in_", range(X.shape[1]))
        relevance = mrmr.relevance_to(np.unique(y, return_inverse=True)[1], levels)
        ranking = mrmr.rank(levels, relevance, names, feature_count(self.features, X.shape[1]), self.selection)
        self.selected_, self.relevance_, self.redundancy_ = ranking
        if not len(self.selected_):
            warnings.warn("Nothing to pick: every feature is constant.", stacklevel=2)
        return self

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return np.isin(np.arange(self.n_features_in_), self.selected_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _encode(column: "pd.Series[Any]") -> "pd.Series[Any]":
    """Turn a column into numbers: dates by rank, and the most common recurring values by a code each."""
    if pd.api.types.is_datetime64_any_dtype(column):
        return column.rank()
    text = column.astype("str")
    counts = text.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    common = counts.index[counts > 1][:_MOST_CATEGORIES]
    return pd.Series(common.get_indexer(pd.Index(text)) + 1, column.index).where(column.notna())
