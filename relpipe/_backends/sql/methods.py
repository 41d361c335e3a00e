"""The methods that run as SQL alone, with no Python where the rows lie."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, LiteralString

from relpipe._backends.sql import iterative, votes
from relpipe._backends.sql.evidence import SqlEvidence
from relpipe._core import log
from relpipe._core.evidence import Evidence, Floats, Objective
from relpipe._core.evidence.folds import Fold
from relpipe._core.options import MethodOptions
from relpipe._engines import columns, sql
from relpipe._engines.sql import Sql
from relpipe._learners.linear import LinearModel
from relpipe._methods import Fitted, auto, drn, ic, ica, majority, reweighting, wvrn
from relpipe._methods.auto.trials import Trials
from relpipe._validation.folds import folds_to_compare
from relpipe._validation.out_of_fold import each_fold, joined
from relpipe._validation.validated import Validated

METHODS = ("majority", "ic", "drn", "wvrn", "ica")
LINEAR = ("ic", "ica")
_OWN_FORMS = {(method, "classes") for method in METHODS if method != "ic"}
_TRIAL_ROUNDS = 3  # of an iterative method while it is validated, since each is a pass over all links


def has_own_form(method: str, objective: Objective) -> bool:
    """Return whether a method is fitted by SQL of its own. `ic` is not, since it reads only the sample."""
    return (method, objective) in _OWN_FORMS


def runs(fitted: Fitted) -> bool:
    """Return whether `infer` can apply a fitted method."""
    core = fitted.core
    if not all(isinstance(step, auto.Chosen | reweighting.Reweighted) for step in fitted.steps):
        return False
    if isinstance(core, ica.Iterative):
        return isinstance(core.models.relational, LinearModel) and not core.models.far
    if isinstance(core, ic.Independent):
        return isinstance(core.model, LinearModel)
    if isinstance(core, drn.NeighborVote):
        return core.hops == 1
    return isinstance(core, majority.Majority | drn.RoleVote | wvrn.WeightedVote)


def fit(tables: SqlEvidence, method: str, options: MethodOptions, among: tuple[str, ...] = METHODS) -> Fitted:
    """Fit a method on the sample. `auto` chooses only `among` some methods."""
    if options.balance and method != "majority":
        return reweighting.balanced(fit(tables, method, replace(options, balance=False), among), tables.prior, options)
    runner = _SqlRunner(tables, options, among)
    if method == "auto":
        return auto.fit_with(runner, tables.sample.evidence, options)
    return runner.fit(method)


def infer(fitted: Any, tables: SqlEvidence, *, early: bool = True) -> Sql:
    """Return a SELECT of the position and the probabilities of each hidden row."""
    match fitted:
        case reweighting.Reweighted():
            return reweighted(fitted, infer(fitted.fitted, tables, early=early))
        case auto.Chosen():
            return infer(fitted.fitted, tables, early=early)
        case ica.Iterative():
            return iterative.infer_ica(fitted, tables, early=early)
        case ic.Independent():
            return iterative.infer_ic(fitted, tables)
        case wvrn.WeightedVote():
            return votes.infer_wvrn(fitted, tables)
        case drn.NeighborVote():
            return votes.infer_drn(fitted, tables)
        case drn.RoleVote():
            return votes.infer_by_role(fitted, tables)
    return votes.constant(tables, fitted.prior)


def reweighted(fitted: reweighting.Reweighted, beliefs: Sql) -> Sql:
    """Apply a calibration and class weights to a SELECT of probabilities."""
    template: LiteralString = "{c} * {value}" if fitted.power == 1 else "power({c}, {power}) * {value}"
    weighted = columns.listed(len(fitted.weights), template, fitted.weights, power=sql.literal(fitted.power))
    return columns.normalized(len(fitted.weights), columns.beside_position(weighted, sql.subquery(beliefs)))


def folds_of(tables: SqlEvidence, seed: int) -> list[Fold]:
    """Return the folds of the sample's holdout. Where random ones will do, one is enough."""
    sample = tables.sample.evidence
    return list(sample.holdout.folds) or folds_to_compare(sample, seed)[:1]


def validate(
    names: Sequence[str], tables: SqlEvidence, options: MethodOptions, folds: Sequence[Fold]
) -> tuple[dict[str, Fitted], dict[str, Validated]]:
    """Fit methods without each fold of the sample. Return the last fits, and the probabilities after a few rounds."""
    sample = tables.sample.evidence

    def run_all(training: Evidence, fold: Fold) -> tuple[dict[str, Fitted], dict[str, Floats]]:
        trial = tables.hiding(tables.hidden_by(fold))  # the engine also hides the unsampled rows that go with the fold
        tested = tables.rows_at(tables.sample.positions[fold.tested])
        predictions = {}
        with tables.scratch.temporary(kept="content"):  # the chosen model needs its scores again
            fits = _fit_all(names, trial, options)
            for name, fitted in fits.items():
                if isinstance(fitted, ic.Independent):  # the features of the sample are at hand
                    predictions[name] = fitted.predict(training, fold.tested)
                else:
                    predictions[name] = trial.fetched(infer(_with_few_rounds(fitted), trial), tested)
        return fits, predictions

    by_fold = each_fold(sample, folds, run_all)
    last_fits = by_fold[-1][0] if by_fold else {}
    return last_fits, {name: joined(sample, folds, [predictions[name] for _, predictions in by_fold]) for name in names}


@dataclass(frozen=True)
class _SqlRunner:
    """Runs the candidates of `auto` as SQL alone."""

    tables: SqlEvidence
    options: MethodOptions
    methods: tuple[str, ...]

    def validate(self, candidates: Sequence[str]) -> Trials:
        folds = folds_of(self.tables, self.options.seed)
        if not folds:
            return Trials(held_out={}, fitted={})
        with log.working("Choosing a method"):
            last_fits, held_out = validate(candidates, self.tables, self.options, folds)
        # If there are more labels than the sample takes, a fit without one random fold will do as the final one.
        sample = self.tables.sample.evidence
        has_rows_to_spare = len(sample.known) < self.tables.class_sizes.sum()
        return Trials(held_out, last_fits if has_rows_to_spare and not sample.holdout.folds else {})

    def fit(self, candidate: str) -> Fitted:
        return _fit_all([candidate], self.tables, self.options)[candidate]


def _with_few_rounds(fitted: Fitted) -> Fitted:
    if isinstance(fitted, ica.Iterative):
        return replace(fitted, sweeps=min(fitted.sweeps, _TRIAL_ROUNDS))
    if isinstance(fitted, wvrn.WeightedVote):
        return replace(fitted, rounds=min(fitted.rounds, _TRIAL_ROUNDS))
    return fitted


def _fit_all(names: Sequence[str], tables: SqlEvidence, options: MethodOptions) -> dict[str, Fitted]:
    """Fit some methods together, so that `ica` can start from the model of `ic`."""
    fitted: dict[str, Fitted] = {"majority": majority.Majority(tables.prior)}
    if set(names) & set(LINEAR):
        local = ic.fit(tables.sample.evidence, options)
        fitted["ic"] = local
        if "ica" in names:
            fitted["ica"] = iterative.fit_ica(tables, options, local)
    if "drn" in names:
        fitted["drn"] = votes.fit_drn(tables, options)
    if "wvrn" in names:
        fitted["wvrn"] = votes.fit_wvrn(tables, options)
    return {name: fitted[name] for name in names}
