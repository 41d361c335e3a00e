"""relpipe as a scikit-learn classifier, whose samples are the keys of the target table's rows."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from relpipe import _methods
from relpipe._api.pipeline import Pipeline
from relpipe._backends.memory.backend import MemoryBackend
from relpipe._core import log, parallel
from relpipe._core.errors import DataError, UsageError
from relpipe._core.evidence import Floats, Ints
from relpipe._core.names import listed, quoted
from relpipe._core.options import FilePath
from relpipe._task.folds import stratified_folds

_PARTS = 5  # in which the rows of the fit are hidden, when they are asked for


class RelationalClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A scikit-learn classifier whose samples are the rows of a table, given by their keys.

    `X` holds row keys, with a column for each column of the key, and `y` their labels. All rows and links of the
    source are evidence, but no label other than `y`: the target column's own values are never read.

    Args:
        source: A folder, a file, a database URL, a dict of DataFrames, or anything else that `connect` takes.
        target: The column that the labels stand for, as "table.column".
        method, learner, seed, features, aggregate, hops, iterations, balance, depth, time, schema, ignore: As for
            `relpipe.classify`.
        options: Any other keywords of `relpipe.classify` that concern reading or learning.

    Attributes:
        classes_: The distinct values of `y`, in order.

    Examples:
        >>> import relpipe
        >>> source = relpipe.demo()
        >>> known = relpipe.query(source, "select paper_id, area from paper where area is not null order by 1")
        >>> classifier = relpipe.RelationalClassifier(source, "paper.area", method="ica")
        >>> classifier = classifier.fit(known[["paper_id"]][:500], known["area"][:500])
        >>> classifier.score(known[["paper_id"]][500:], known["area"][500:]) > 0.7
        True
    """

    def __init__(
        self,
        source: object,
        target: str,
        *,
        method: str = "auto",
        learner: Any = None,
        seed: int = 0,
        features: int | str | None = None,
        aggregate: str | None = None,
        hops: int = 1,
        iterations: int | None = None,
        balance: bool = False,
        depth: int = 3,
        time: str | None = None,
        schema: FilePath | None = None,
        ignore: str | Sequence[str] = (),
        options: Mapping[str, Any] | None = None,
    ) -> None:
        self.source, self.target, self.method, self.learner, self.seed = source, target, method, learner, seed
        self.features, self.aggregate, self.hops, self.iterations = features, aggregate, hops, iterations
        self.balance, self.depth, self.time = balance, depth, time
        self.schema, self.ignore, self.options = schema, ignore, options

    def __sklearn_clone__(self) -> Self:
        """Clone everything but the source: a connection cannot be copied, and tables need not be."""
        parameters = self.get_params(deep=False)
        return type(self)(
            **{name: it if name == "source" else clone(it, safe=False) for name, it in parameters.items()}
        )

    def fit(self, X: Any, y: Any) -> Self:
        """Read the source, and learn from the labels `y` of the rows whose keys are in `X`. Return the classifier."""
        pipeline = Pipeline("estimator", self.get_params(deep=False))
        y = column_or_1d(y)
        if pd.isna(y).any() or len(y) != len(X):
            raise UsageError("y needs one label for each key of X. Leave out the rows whose label is missing.")
        check_classification_targets(y)
        classes, codes = np.unique(y, return_inverse=True)
        if len(classes) < 2:
            raise DataError("y has fewer than two classes. Pass some rows of another class too.")
        with pipeline:
            dataset = pipeline.features(self.target, pd.DataFrame({"label": [str(each) for each in classes]}))
            # None of the source's labels is read, so these are the keys of all rows.
            keys, backend = dataset.hidden_keys(), pipeline.backend(dataset, "estimator")
            assert isinstance(backend, MemoryBackend), "this goal is always given this backend"
            self._table, self._key_names, self._keys = dataset.plan.target.table.name, list(keys), _as_index(keys)
            self._options, labels, places = pipeline.options, backend.evidence.labels.copy(), self._places(X)
            labels[places] = codes
            if (labels[places] != codes).any():
                raise DataError("X has a key twice, with different labels. Give each row one label.")
            self._backend = backend.labeled(labels)
            self._method, self._fitted = pipeline.method, pipeline.fit(self._backend)
        self._beliefs = np.full((len(labels), len(classes)), np.nan)
        self.classes_ = classes
        return self

    def predict_proba(self, X: Any) -> Floats:
        """Return the class probabilities of the rows whose keys are in `X`.

        A row of the fit is predicted by a model that is fitted again without its label, and a fifth of the others.
        """
        check_is_fitted(self, "classes_")
        places, whole = self._places(X), self._backend.whole
        parts = [whole.known[it] for it in stratified_folds(whole.labels[whole.known], _PARTS, self.seed)]
        threads = parallel.limited(self._options.source.threads)
        with parallel.single_threaded_blas(), threads, log.recorded([], silent=True):
            for rows in (whole.hidden, *parts):
                if np.isnan(self._beliefs[np.intersect1d(rows, places)]).any():
                    fitted = self._fitted
                    if rows is not whole.hidden:
                        fitted = _methods.fit(self._method, self._backend.evidence.hiding(rows), self._options.learning)
                    self._beliefs[rows] = _methods.infer_rows(fitted, whole.hiding(rows), rows)
        return self._beliefs[places]

    def predict(self, X: Any) -> np.ndarray:
        """Return the likeliest class of the rows whose keys are in `X`."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])

    def _places(self, X: Any) -> Ints:
        asked = pd.DataFrame(X.to_frame() if isinstance(X, pd.Index) else X)
        if set(self._key_names) <= set(asked.columns):
            asked = asked[self._key_names]
        if asked.shape[1] != len(self._key_names):
            raise UsageError(f"X holds row keys, so it needs just the columns {listed(self._key_names)}.")
        places = self._keys.get_indexer(_as_index(asked))
        if (places < 0).any():
            key = ", ".join(map(quoted, asked.iloc[int(places.argmin())]))
            raise DataError(f"table {quoted(self._table)} has no row with the key {key}. Check X, or fit again.")
        return places


def _as_index(keys: pd.DataFrame) -> pd.MultiIndex:
    """Index keys as text, so that 7, 7.0 and "7" are one key."""
    columns = (column.convert_dtypes().astype("str") for _, column in keys.items())
    return pd.MultiIndex.from_arrays(list(columns))
