"""relpipe as a scikit-learn classifier and regressor, whose samples are the keys of the target table's rows."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from relpipe import _methods
from relpipe._api.pipeline.labels import LabelPipeline
from relpipe._backends.memory.backend import MemoryBackend
from relpipe._core import log, parallel
from relpipe._core.errors import DataError, UsageError
from relpipe._core.evidence import Evidence, Floats, Ints, Values
from relpipe._core.evidence.folds import Fold
from relpipe._core.names import listed, quoted
from relpipe._core.options import FilePath
from relpipe._validation.folds import FOLDS, random_folds
from relpipe._validation.out_of_fold import each_fold


class _Estimator(BaseEstimator):  # type: ignore[misc]
    """What the classifier and the regressor share."""

    target: str
    seed: int

    def __sklearn_clone__(self) -> Self:
        """Clone everything but the source: a connection cannot be copied, and tables need not be."""
        parameters = self.get_params(deep=False)
        return type(self)(
            **{name: it if name == "source" else clone(it, safe=False) for name, it in parameters.items()}
        )

    def _fit(self, pipeline: LabelPipeline, X: Any, y: Values, truth: Values) -> None:
        """Learn that the rows whose keys are in `X` have the labels `y`, whose class numbers or numbers are `truth`."""
        with pipeline:
            pipeline.ask(self.target, y)
            dataset = pipeline.dataset
            target = dataset.plan.target
            keys = dataset.hidden_keys()  # none of the source's labels is read, so these are the keys of all rows
            backend = pipeline.backend("estimator")
            assert isinstance(backend, MemoryBackend), "this goal is always given this backend"
            self._table = target.table.name
            self._key_names = list(keys)
            self._keys = _as_index(keys)
            self._options = pipeline.options
            self._method = pipeline.method

            of_all_rows = backend.evidence.truth.copy()
            places = self._places(X)
            of_all_rows[places] = truth
            if (of_all_rows[places] != truth).any():
                raise DataError("X has a key twice, with different labels. Give each row one label.")
            self._backend = backend.labeled(target.type.classes_of(of_all_rows), target.numbers_to_learn(of_all_rows))
            self._fitted = pipeline.fit(self._backend)
        self._inferred = np.full((len(of_all_rows), target.type.prediction_width), np.nan)

    def _infer(self, X: Any) -> Floats:
        """Predict any rows. One of the fit gets a model that is fitted again without it, and a fifth of the others."""
        check_is_fitted(self, "_inferred")
        places = self._places(X)
        whole = self._backend.whole
        to_infer = places[np.isnan(self._inferred[places, 0])]
        folds = [fold for fold in random_folds(whole, FOLDS, self.seed) if np.isin(fold.tested, to_infer).any()]

        def infer_fold(training: Evidence, fold: Fold) -> None:
            fitted = _methods.fit_in_full(self._method, training, self._options.learning)
            self._inferred[fold.tested] = _methods.infer_rows(fitted, whole.hiding(fold), fold.tested)

        threads = parallel.limited(self._options.source.threads)
        with parallel.single_threaded_blas(), threads, log.recorded([], silent=True):
            if np.isin(whole.hidden, to_infer).any():
                self._inferred[whole.hidden] = self._fitted.infer(whole)
            each_fold(self._backend.evidence, folds, infer_fold)
        return self._inferred[places]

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


class RelationalClassifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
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

    def fit(self, X: Any, y: Any) -> Self:
        """Read the source, and learn from the labels `y` of the rows whose keys are in `X`. Return the classifier."""
        pipeline, y = LabelPipeline("estimator", self.get_params(deep=False)), _one_for_each(X, y)
        check_classification_targets(y)
        classes, codes = np.unique(y, return_inverse=True)
        if len(classes) < 2:
            raise DataError("y has fewer than two classes. Pass some rows of another class too.")
        self._fit(pipeline, X, y, codes)
        self.classes_ = classes
        return self

    def predict_proba(self, X: Any) -> Floats:
        """Return the class probabilities of the rows whose keys are in `X`.

        A row of the fit is predicted by a model that is fitted again without its label, and a fifth of the others.
        """
        return self._infer(X)

    def predict(self, X: Any) -> np.ndarray:
        """Return the likeliest class of the rows whose keys are in `X`."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])


class RelationalRegressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    """A scikit-learn regressor whose samples are the rows of a table, given by their keys.

    `X` holds row keys, with a column for each column of the key, and `y` their numbers. All rows and links of the
    source are evidence, but no number of the target other than `y`.

    Args:
        source: A folder, a file, a database URL, a dict of DataFrames, or anything else that `connect` takes.
        target: The column that the numbers stand for, as "table.column".
        method, learner, seed, features, iterations, depth, time, schema, ignore: As for `relpipe.regress`.
        options: Any other keywords of `relpipe.regress` that concern reading or learning.

    Examples:
        >>> import pandas as pd, relpipe
        >>> flat = pd.DataFrame({"id": range(200), "area": [20 + it * 37 % 90 for it in range(200)], "rent": None})
        >>> regressor = relpipe.RelationalRegressor({"flat": flat}, "flat.rent", method="ic")
        >>> regressor.fit(flat[["id"]][1:], 100 + 12 * flat["area"][1:]).predict([[0]]).round()
        array([340.])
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
        iterations: int | None = None,
        depth: int = 3,
        time: str | None = None,
        schema: FilePath | None = None,
        ignore: str | Sequence[str] = (),
        options: Mapping[str, Any] | None = None,
    ) -> None:
        self.source, self.target, self.method, self.learner, self.seed = source, target, method, learner, seed
        self.features, self.iterations, self.depth, self.time = features, iterations, depth, time
        self.schema, self.ignore, self.options = schema, ignore, options

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_inferred")

    def fit(self, X: Any, y: Any) -> Self:
        """Read the source, and learn from the numbers `y` of the rows whose keys are in `X`. Return the regressor."""
        pipeline = LabelPipeline("regressor", self.get_params(deep=False))
        values = np.asarray(pd.to_numeric(_one_for_each(X, y), errors="coerce"), float)
        if not np.isfinite(values).all() or len(np.unique(values)) < 2:
            raise DataError("y must hold finite numbers, and at least two different ones.")
        self._fit(pipeline, X, values, values)
        return self

    def predict(self, X: Any) -> Floats:
        """Return the numbers of the rows whose keys are in `X`.

        A row of the fit is predicted by a model that is fitted again without its number, and a fifth of the others.
        """
        return self._infer(X)[:, 0]


def _one_for_each(X: Any, y: Any) -> Values:
    labels = np.asarray(column_or_1d(y))
    if pd.isna(labels).any() or len(labels) != len(X):
        raise UsageError("y needs one label for each key of X. Leave out the rows whose label is missing.")
    return labels


def _as_index(keys: pd.DataFrame) -> pd.MultiIndex:
    """Index keys as text, so that 7, 7.0 and "7" are one key."""
    columns = (column.convert_dtypes().astype("str") for _, column in keys.items())
    return pd.MultiIndex.from_arrays(list(columns))
