"""Tables I to III and Figures 1 and 2 of Senliol, Aral and Cataltepe."""

import itertools
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from relpipe import _methods
from relpipe._analysis.evaluation.significance import t_test
from relpipe._core import log
from relpipe._core.evidence import Evidence
from relpipe._core.options import EvaluationOptions, MethodOptions
from relpipe._learners.linear import LinearModel
from relpipe._learners.selection.mrmr import rank_content
from relpipe._methods import collective
from relpipe._papers.comparison import quiet_dataset
from relpipe._papers.published import PUBLISHED
from relpipe._papers.results import Reproduction, ResultRow, Weights
from relpipe._validation.planning.splits import make_splits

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
    protocol, method_options = EvaluationOptions(split, folds=_FOLDS), MethodOptions(seed=seed)
    splits = [
        each for number in range(repeats) for each in make_splits(evidence, protocol, None, (seed + number) % 2**32)
    ]
    found = defaultdict(list)
    for each in log.track(splits, f"{name}, {split}"):
        trial = evidence.hiding(each.test)
        ranking = rank_content(trial, _WORDS[name][-2], "difference").columns
        for (at, count), method in itertools.product(enumerate(_WORDS[name]), _METHODS):
            fewer, began = trial if _PERCENTAGES[at] == 100 else trial.only(ranking[:count]), time.perf_counter()
            guesses = _methods.fit(method, fewer, method_options).infer(fewer).argmax(axis=1)
            found[at, method].append((np.mean(guesses == evidence.labels[trial.hidden]), time.perf_counter() - began))
    for (at, method), runs in found.items():
        accuracy, seconds = t_test(np.array(runs)[:, 0], 1 / (_FOLDS - 1)), float(np.array(runs)[:, 1].sum() / repeats)
        cells = [("accuracy", _PAPER["accuracies"][name][split][method][at], accuracy.mean, accuracy.standard_error)]
        cells += [("seconds", _PAPER["seconds"][name][method][at], seconds, None)] if split == "kfold" else []
        for measure, published, measured, error in cells:
            yield ResultRow(
                setting=name,
                method=method,
                known=100 - 100 / _FOLDS,
                split=split,
                features=f"{_PERCENTAGES[at]}%",
                measure=measure,
                published=published,
                measured=measured,
                standard_error=error,
                learner="logistic",
            )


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
