"""Tables I to III and Figures 1 and 2 of Senliol, Aral and Cataltepe."""

import itertools
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from relpipe import _methods
from relpipe._analysis.evaluation.significance import t_test
from relpipe._core.evidence import Evidence, Ints
from relpipe._core.evidence.folds import Fold
from relpipe._core.options import EvaluationOptions, MethodOptions
from relpipe._learners.linear import LinearModel
from relpipe._learners.selection.mrmr import rank_content
from relpipe._methods import collective
from relpipe._papers.comparison import quiet_dataset
from relpipe._papers.published import PUBLISHED
from relpipe._papers.results import Reproduction, ResultRow, Weights
from relpipe._validation.out_of_fold import each_fold
from relpipe._validation.planning.planner import Planner

_PAPER = PUBLISHED["selection"]
_PERCENTAGES, _WORDS = _PAPER["percentages"], _PAPER["words"]
FOLDERS = tuple(_WORDS)
_METHODS, _FOLDS = ("ic", "ica"), 5
_NOTES = (
    "Words are selected inside each split, from its training rows. The paper does not say that it did so.",
    "Seconds are for fitting and inferring all five folds, without the selection. The paper's are from its own "
    "machine.",
    *(f"{name}: the shares are {', '.join(map(str, counts))} words." for name, counts in _WORDS.items()),
)


def run(data: Path, repeats: int | None, seed: int) -> Reproduction:
    """Measure the accuracy and time of `ic` and `ica` on ever more selected words."""
    rows: list[ResultRow] = []
    weights: list[Weights] = []
    for name in FOLDERS:
        with quiet_dataset(data / name, "node.label") as dataset:
            evidence = dataset.evidence
        weights += _weights(name, evidence, seed)  # first, so that no time below includes an import
        for split in ("kfold", "snowball"):
            rows += _table(name, evidence, split, repeats or 1, seed)
    return Reproduction("selection", tuple(rows), _NOTES, weights=tuple(weights))


def _table(name: str, evidence: Evidence, split: str, repeats: int, seed: int) -> Iterator[ResultRow]:
    """Yield the cells of one data set and split: each method's accuracy on each share of the words, and its time."""
    planner = Planner(EvaluationOptions(split, folds=_FOLDS, repeats=repeats), seed)
    folds = planner.evaluation_folds(evidence).folds
    measure_fold = partial(_measure_fold, _WORDS[name], evidence.labels, MethodOptions(seed=seed))
    by_fold = each_fold(evidence, folds, measure_fold, progress=f"{name}, {split}")
    for column, method in by_fold[0]:
        accuracies, times = np.array([measured[column, method] for measured in by_fold]).T
        accuracy = t_test(accuracies, 1 / (_FOLDS - 1))
        published_accuracy = _PAPER["accuracies"][name][split][method][column]
        cells = [("accuracy", published_accuracy, accuracy.mean, accuracy.standard_error)]
        if split == "kfold":
            cells.append(("seconds", _PAPER["seconds"][name][method][column], float(times.sum() / repeats), None))
        for measure, published, measured, error in cells:
            yield ResultRow(
                setting=name,
                method=method,
                known=100 - 100 / _FOLDS,
                split=split,
                features=f"{_PERCENTAGES[column]}%",
                measure=measure,
                published=published,
                measured=measured,
                standard_error=error,
                learner="logistic",
            )


def _measure_fold(
    word_counts: Sequence[int], labels: Ints, options: MethodOptions, training: Evidence, _: Fold
) -> dict[tuple[int, str], tuple[float, float]]:
    """Return the accuracy and the seconds of one fold, by the column of the paper's table and the method."""
    most_selected = word_counts[-2]  # the last column has all words
    ranking = rank_content(training, most_selected, "difference").columns
    measured = {}
    for (column, count), method in itertools.product(enumerate(word_counts), _METHODS):
        selected = training if _PERCENTAGES[column] == 100 else training.only(ranking[:count])
        began = time.perf_counter()
        guesses = _methods.fit(method, selected, options).infer(selected).argmax(axis=1)
        accuracy = float(np.mean(guesses == labels[training.hidden]))
        measured[column, method] = (accuracy, time.perf_counter() - began)
    return measured


def _weights(name: str, evidence: Evidence, seed: int) -> Iterator[Weights]:
    """Give the weights of ICA's logistic regression on all rows: for one word, and for one more neighbor."""
    undirected = replace(evidence, relations=evidence.relations[:1])
    model = collective.fit(undirected, MethodOptions(seed=seed)).relational
    assert isinstance(model, LinearModel)
    scaling = model.inputs.scaling
    words = [str(evidence.features.indicator_names[at].category) for at in scaling.indicators]
    raw = (model.weights * np.concatenate([scaling.scale, model.inputs.neighbor_scale])[:, None])[
        len(scaling.numbers) :
    ]
    for label, column in zip(evidence.classes, raw.T.round(5).tolist(), strict=True):
        by_word = dict(sorted(zip(words, column, strict=False), key=lambda each: (len(each[0]), each[0])))
        yield Weights(name, label, by_word, dict(zip(evidence.classes, column[len(words) :], strict=True)))
