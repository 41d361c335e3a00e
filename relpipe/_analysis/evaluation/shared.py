"""Running methods on the folds on which one fitted method has validated itself, each at most once."""

import time
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np

from relpipe import _methods
from relpipe._backends.base import LinkTrial
from relpipe._core import log
from relpipe._core.evidence import Evidence, Floats
from relpipe._core.holdout import Fold, Validated
from relpipe._core.options import MethodOptions
from relpipe._methods import Fitted, MethodSpec, ic, ica, numbers
from relpipe._methods.reweighting import Reweighted
from relpipe._methods.validating import fit_and_validate
from relpipe._task.folds import can_validate, enough_folds, known_row_folds

FOLDS = 5
_MOST_ROWS_RUN = 100_000  # all rows times the random folds, past which only as many run as a comparison needs


class Run(NamedTuple):
    """What one method predicted for the rows of the shared folds."""

    found: Validated
    seconds: float  # for one fit
    chosen: str | None = None  # what `auto` picked
    fits: Sequence[Fitted] = ()  # one for each fold, kept only for `ic`


class SharedFolds:
    """One set of folds for a comparison, a diagnosis and a curve. They are the main method's own, if it has any."""

    def __init__(self, evidence: Evidence, main: MethodSpec, fitted: Fitted, seconds: float) -> None:
        """`fitted` is the `main` method, which took so many `seconds` to fit on all known rows."""
        self.evidence, self.fitted, chosen = evidence, fitted, _methods.chosen(fitted)
        own = _methods.validated(fitted)
        own = own if own and len(own.truth) else None
        self._folds = _affordable(evidence, own.folds if own else _plain_folds(evidence, main.options.seed))
        self._runs: list[tuple[tuple[str, MethodOptions, bool], Run]] = []
        if own:
            found = self._counted(own.predictions)
            self._runs.append(((main.method, main.options, True), Run(found, seconds, chosen)))
            if chosen == "stacked" and not any(isinstance(it, Reweighted) for it in _methods.layers(fitted)):
                self._runs.append((("stacked", main.options, True), Run(found, seconds)))

    def run(self, method: str, options: MethodOptions, *, linked: bool = True) -> Run:
        """Return a method's predictions for the held-out rows. Unless `linked`, it sees no relation."""
        key = method, options, linked or not self.evidence.relations
        run = next((run for its, run in self._runs if its == key), None)
        if run is None:
            with log.working("Validating"):
                run = self._run(method, options, self.evidence if key[2] else self.evidence.only(paths=()))
            self._runs.append((key, run))
        return run

    def trial(self, independent: Run, collective: Run, method: str) -> LinkTrial:
        """Set two runs against each other, of which the second is of `method`."""
        seen = len(self.evidence.known) - len(self._folds[0].hidden)
        return LinkTrial(independent.found, collective.found, round(100 * seen / len(self.evidence.labels), 1), method)

    def can_try_links(self, options: MethodOptions) -> bool:
        """Return whether the runs are those that a diagnosis needs, which selects by itself and predicts means."""
        return can_validate(self.evidence) and not (options.selects or options.balance or options.metric == "mae")

    def try_links(self, options: MethodOptions) -> LinkTrial:
        """Set `ic` against `ica`, or for numbers `stacked` without links against `stacked` with them."""
        if self.evidence.values is None:
            return self.trial(self.run("ic", options), self.run("ica", options), "ica")
        return self.trial(self.run("stacked", options, linked=False), self.run("stacked", options), "stacked")

    def hide_at_random(self, share: float) -> bool:
        """Return whether each fold hides this share of the known rows, picked at random."""
        wanted = share * len(self.evidence.known)
        is_random = can_validate(self.evidence) and not self.evidence.holdout.folds
        return is_random and all(abs(len(fold.hidden) - wanted) < 1 for fold in self._folds)

    def _run(self, method: str, options: MethodOptions, evidence: Evidence) -> Run:
        _methods.load(method, numbers=evidence.values is not None)  # now, so that the time includes no import
        if evidence.values is None and (method != "stacked" or options.selects):
            return self._fold_by_fold(method, options, evidence)
        began = time.perf_counter()
        if evidence.values is None:
            fitted, found = fit_and_validate(method, evidence, options, self._folds)
        else:
            fitted = numbers.fit(method, evidence, options, self._folds)
            found = cast(Validated, fitted.validated)
        fits = 1 if method in ("stacked", "auto") else len(self._folds) + 1
        return Run(self._counted(found.predictions), (time.perf_counter() - began) / fits, _methods.chosen(fitted))

    def _fold_by_fold(self, method: str, options: MethodOptions, evidence: Evidence) -> Run:
        """Fit a method for each fold. `ica` starts from the models of `ic`, whose time it then counts as well."""
        content = self.run("ic", options) if method == "ica" and not (options.selects or options.balance) else None
        began, predictions, fits, choices = time.perf_counter(), [], [], Counter[str | None]()
        for at, fold in enumerate(self._folds):
            trial = evidence.hiding(fold.hidden)
            fitted: Fitted = (
                ica.fit(trial, options, cast(ic.Independent, content.fits[at]))
                if content
                else _methods.fit(method, trial, options)
            )
            predictions.append(_methods.infer_rows(fitted, trial, fold.tested))
            choices[_methods.chosen(fitted)] += 1
            fits += [fitted] * (method == "ic")
        seconds = (time.perf_counter() - began) / len(self._folds) + (content.seconds if content else 0)
        return Run(self._counted(np.concatenate(predictions)), seconds, choices.most_common(1)[0][0], fits)

    def _counted(self, predictions: Floats) -> Validated:
        """Keep the rows of these folds that have a weight. A stack gives none to those that its boosters trained on."""
        weights = np.concatenate([fold.weights for fold in self._folds])
        folds = [fold.testing(fold.weights > 0) for fold in self._folds if fold.weights.any()]
        return Validated.of(self.evidence, folds, predictions[: len(weights)][weights > 0])


def _plain_folds(evidence: Evidence, seed: int) -> Sequence[Fold]:
    """Return the folds for a main method that has none of its own."""
    return evidence.holdout.folds or [Fold.of(rows) for rows in known_row_folds(evidence, FOLDS, seed)]


def _affordable(evidence: Evidence, folds: Sequence[Fold]) -> list[Fold]:
    """Return the folds to run. Random ones are all alike, so the first few of very large ones will do."""
    folds = [fold for fold in folds if len(fold.tested)]
    if evidence.holdout.folds:
        return folds
    affordable = _MOST_ROWS_RUN // len(evidence.labels)
    return folds[: max(affordable, enough_folds(evidence, int(np.count_nonzero(folds[0].weights))))]
