"""The one place that imports LightGBM, sets its parameters and trains its boosters.

Its wheels need the system's OpenMP library and do not bring it. It is therefore imported only when a booster is
trained or loaded, and whatever grows no boosted trees runs without OpenMP.
"""

from __future__ import annotations

import math
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from relpipe._core import parallel
from relpipe._core.errors import DataError, first_line
from relpipe._core.evidence import Floats, Ints, Mask, Values
from relpipe._core.names import on_command_line

if TYPE_CHECKING:
    from lightgbm import Booster, Dataset

Loss = Mapping[str, object]  # the parameters that tell LightGBM what to minimize

SQUARED_ERROR: Loss = {"objective": "regression"}
ABSOLUTE_ERROR: Loss = {"objective": "l1"}
POISSON_DEVIANCE: Loss = {"objective": "poisson"}
GAMMA_DEVIANCE: Loss = {"objective": "gamma"}
LAMBDA_RANK: Loss = {"objective": "lambdarank", "lambdarank_truncation_level": 15, "metric": "none"}

_QUIET_AND_ALONE = {"verbosity": -1, "num_threads": 1}
_MOST_LEAVES_REACHED = 50_000_000  # rows times trees, which bounds the time to predict
_CELLS_FOR_THREADS = 3_000_000  # of the inputs. On fewer, threads mostly wait for each other
_FEWEST_TREES = 50  # that are afforded however many rows there are


def log_loss(class_count: int) -> Loss:
    """Return the loss for so many classes. A booster of two classes has one score, the log-odds of the second."""
    if class_count == 2:
        return {"objective": "binary"}
    return {"objective": "multiclass", "num_class": class_count}


def affordable_trees(row_count: int) -> int:
    """Return how many trees may score so many rows, which takes far longer than training them on a sample does."""
    return max(_MOST_LEAVES_REACHED // row_count, _FEWEST_TREES)


@dataclass(frozen=True)
class TreeSettings:
    """How a booster grows its trees. The defaults are LightGBM's."""

    loss: Loss
    seed: int
    learning_rate: float = 0.1
    leaves: int = 31  # of a tree, at most
    rows_per_leaf: int = 20  # at least
    penalty: float = 0.0  # on the square of a leaf's value
    column_share: float = 1.0  # of the inputs, drawn anew for each tree
    row_share: float = 1.0  # of the rows, drawn anew for each tree
    node_share: float = 1.0  # of the inputs of a tree, drawn anew for each node
    random_cuts: bool = False  # whether a node tries just one random threshold of each input
    bins: int = 255  # into which an input is cut, at most
    rows_per_bin: int = 3  # at least
    rows_to_find_bins: int = 200_000  # at most
    is_dense: bool = False  # whether even inputs that are mostly zero are stored in full

    def parameters(self, cells: int) -> dict[str, object]:
        """Return the settings under LightGBM's names, for inputs with so many cells."""
        return {
            **self.loss,
            "seed": self.seed,
            "learning_rate": self.learning_rate,
            "num_leaves": self.leaves,
            "min_data_in_leaf": self.rows_per_leaf,
            "lambda_l2": self.penalty,
            "feature_fraction": self.column_share,
            "feature_fraction_bynode": self.node_share,
            "bagging_fraction": self.row_share,
            "bagging_freq": int(self.row_share < 1),
            "extra_trees": self.random_cuts,
            "max_bin": self.bins,
            "min_data_in_bin": self.rows_per_bin,
            "bin_construct_sample_cnt": self.rows_to_find_bins,
            "is_enable_sparse": not self.is_dense,
            "feature_pre_filter": False,
            "verbosity": -1,
            "num_threads": parallel.threads() if cells >= _CELLS_FOR_THREADS else 1,
            # These two make the trees the same on any number of threads.
            "deterministic": True,
            "force_col_wise": True,
        }


class TreeExamples(NamedTuple):
    """The rows that a booster learns from."""

    inputs: Any  # a dense or sparse matrix
    truth: Values
    weights: Floats | None = None
    start: Floats | None = None  # the scores to which the trees add
    groups: Ints | None = None  # the size of each run of rows that are ranked among each other

    def take(self, rows: Ints | Mask) -> TreeExamples:
        weights = None if self.weights is None else self.weights[rows]
        start = None if self.start is None else self.start[rows]
        return TreeExamples(self.inputs[rows], self.truth[rows], weights, start)


class EarlyStopping(NamedTuple):
    """When to stop adding trees."""

    most_rounds: int
    patience: int  # rounds without a lower loss on the rows that are watched


class TrialRows(NamedTuple):
    """The examples that a model learns from and those that it is tested on, each in ascending order."""

    training: Ints
    tested: Ints


def train(examples: TreeExamples, settings: TreeSettings, rounds: int) -> Booster:
    """Train a booster for so many rounds."""
    dataset = _dataset(examples, settings)
    booster: Booster = _lightgbm().train(dataset.params or {}, dataset, rounds)
    return booster


def train_and_stop(
    examples: TreeExamples, watched: TreeExamples, settings: TreeSettings, stopping: EarlyStopping
) -> Booster:
    """Train a booster for as long as it gains on the `watched` rows. Its `best_iteration` says how long that was."""
    lightgbm, dataset = _lightgbm(), _dataset(examples, settings)
    stop = lightgbm.early_stopping(stopping.patience, verbose=False)
    booster: Booster = lightgbm.train(
        dataset.params or {}, dataset, stopping.most_rounds, [_dataset(watched, settings)], callbacks=[stop]
    )
    return booster


def train_beside_trials(
    examples: TreeExamples, trials: Sequence[TrialRows], settings: TreeSettings, stopping: EarlyStopping
) -> tuple[Booster, list[Floats]]:
    """Return a booster of all examples, and the raw scores that each trial's own booster gives its tested rows.

    The inputs are cut into bins once, and all boosters grow in step. The first one keeps as many rounds as are best for
    all trials together, and each trial's as many as are best for the others.
    """
    settings = replace(settings, is_dense=True)  # a subset of sparse groups of columns can corrupt LightGBM's memory
    whole = _dataset(examples, settings).construct()
    parameters = {**(whole.params or {}), **_QUIET_AND_ALONE}

    def start(trial: TrialRows) -> Booster:
        training, tested = (whole.subset(rows.tolist(), parameters) for rows in trial)
        booster: Booster = _lightgbm().Booster(parameters, training).add_valid(tested, "tested")
        return booster

    final = _lightgbm().Booster(parameters, whole)
    boosters = parallel.each(start, trials)
    sizes = np.array([[len(trial.tested)] for trial in trials])
    losses = np.zeros((len(trials), 0))  # summed over each trial's tested rows, after each round
    while (rounds := _rounds_to_try(losses, stopping)) > 0:
        _, *of_trials = parallel.each(partial(_grow, rounds), [final, *boosters])
        losses = np.hstack([losses, sizes * np.array(of_trials)])

    scores = []
    for number, (booster, trial) in enumerate(zip(boosters, trials, strict=True)):
        rounds = _best_rounds(np.delete(losses, number, axis=0) if len(trials) > 1 else losses)
        scores.append(raw_scores(booster, examples.inputs[trial.tested], rounds))
    return from_text(final.model_to_string(_best_rounds(losses))), scores


def _grow(rounds: int, booster: Booster) -> list[float]:
    """Add some rounds to a booster, and return the mean loss of any rows that it watches after each."""
    # Each thread has a verbosity of its own, which only a call that takes parameters can set.
    _lightgbm().Dataset(np.zeros((1, 1)), params=_QUIET_AND_ALONE).construct()
    losses = []
    for _ in range(rounds):
        booster.update()
        losses += [result[2] for result in booster.eval_valid()]
    return losses


def _best_rounds(losses: Floats) -> int:
    return int(losses.sum(axis=0).argmin()) + 1 if losses.size else 0


def _rounds_to_try(losses: Floats, stopping: EarlyStopping) -> int:
    """Return how many more rounds are needed in any case, before the patience can run out."""
    return int(min(_best_rounds(losses) + stopping.patience, stopping.most_rounds) - losses.shape[1])


def predict(booster: Booster, inputs: Any) -> Floats:
    """Return each row's number, its probability of the second of two classes, or its probability of every class."""
    return np.asarray(booster.predict(inputs, num_threads=1))


def raw_scores(booster: Booster, inputs: Any, rounds: int | None = None) -> Floats:
    """Return the sums of the trees, or of those of the first rounds, as (rows, scores)."""
    scores = booster.predict(inputs, num_iteration=rounds, raw_score=True, num_threads=1)
    return np.reshape(np.asarray(scores), (inputs.shape[0], booster.num_model_per_iteration()))


def leaves_reached(booster: Booster, inputs: Any) -> Ints:
    """Return the number of the leaf that each row reaches in each tree, as (rows, trees)."""
    return np.asarray(booster.predict(inputs, pred_leaf=True, num_threads=1))


def from_text(text: str) -> Booster:
    """Read a booster in LightGBM's own format, or raise a ValueError."""
    lightgbm = _lightgbm()
    try:
        booster: Booster = lightgbm.Booster(model_str=text)
    except lightgbm.basic.LightGBMError as error:
        raise ValueError(error) from error
    return booster


def _dataset(examples: TreeExamples, settings: TreeSettings) -> Dataset:
    dataset: Dataset = _lightgbm().Dataset(
        examples.inputs,
        examples.truth,
        weight=examples.weights,
        init_score=examples.start,
        group=examples.groups,
        params=settings.parameters(math.prod(examples.inputs.shape)),
    )
    return dataset


@contextmanager
def _without_scikit_learn() -> Iterator[None]:
    """Keep this thread from importing scikit-learn during the block.

    LightGBM imports it if it can, for estimators that no command uses. That takes a quarter of a small run.
    """
    thread = threading.get_ident()

    class Refusal:
        def find_spec(self, name: str, *_: object) -> None:
            if name == "sklearn" and threading.get_ident() == thread:
                raise ModuleNotFoundError(name)

    refusal: Any = Refusal()
    sys.meta_path = [refusal, *sys.meta_path]  # a new list, since another thread may be going through the old one
    try:
        yield
    finally:
        sys.meta_path = [finder for finder in sys.meta_path if finder is not refusal]


def _lightgbm() -> Any:
    """Import LightGBM, or say what to install."""
    try:
        with _without_scikit_learn() if on_command_line.get() and "lightgbm" not in sys.modules else nullcontext():
            import lightgbm
    except OSError as error:  # from ctypes, which loads the compiled part
        raise DataError(
            f"LightGBM cannot be loaded ({first_line(error)}). It needs OpenMP. Install that with "
            "`brew install libomp` on macOS, `apt-get install libgomp1` on Debian or Ubuntu, "
            "`dnf install libgomp` on Fedora or Red Hat, or `apk add libgomp` on Alpine."
        ) from error
    return lightgbm
