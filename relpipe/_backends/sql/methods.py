"""The methods that run as SQL alone, with no Python where the rows lie, and auto's choice where it has only those."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, LiteralString

import numpy as np

from relpipe._backends.sql import iterative, votes
from relpipe._backends.sql.evidence import SqlEvidence
from relpipe._core import log
from relpipe._core.evidence import Floats, Objective
from relpipe._core.evidence.folds import Fold
from relpipe._core.options import MethodOptions
from relpipe._engines import columns, sql
from relpipe._engines.sql import Sql
from relpipe._learners.linear import LinearModel
from relpipe._methods import Fitted, auto, drn, ic, ica, majority, reweighting, wvrn
from relpipe._validation.folds import folds_to_compare
from relpipe._validation.validated import Validated

METHODS = ("majority", "ic", "drn", "wvrn", "ica")  # simplest first
LINEAR = ("ic", "ica")
_OWN_FORMS = {(method, "classes") for method in METHODS if method != "ic"}
_TRIAL_ROUNDS = 3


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
    """Fit a method on the sample. `among` are the candidates of `auto`."""
    if options.balance and method != "majority":
        return reweighting.balanced(fit(tables, method, replace(options, balance=False), among), tables.prior, options)
    return _choose(tables, options, among) if method == "auto" else _fit_all([method], tables, options)[method]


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
    sample, fitted = tables.sample.evidence, dict[str, Fitted]()
    beliefs: dict[str, list[Floats]] = {name: [np.zeros((0, tables.classes))] for name in names}
    for fold in folds:
        trial, rows = tables.hiding(tables.hidden_by(fold)), tables.rows_at(tables.sample.positions[fold.tested])
        with tables.scratch.temporary(kept="content"):  # the chosen model needs its scores again
            fitted = _fit_all(names, trial, options)
            for name, each in fitted.items():
                if isinstance(each, ic.Independent):  # the features of the sample are at hand
                    beliefs[name].append(each.predict(sample, fold.tested))
                else:
                    beliefs[name].append(trial.fetched(infer(_brief(each), trial), rows))
    return fitted, {name: Validated.of(sample, folds, np.concatenate(each)) for name, each in beliefs.items()}


def _brief(fitted: Fitted) -> Fitted:
    if isinstance(fitted, ica.Iterative):
        return replace(fitted, sweeps=min(fitted.sweeps, _TRIAL_ROUNDS))
    return (
        replace(fitted, rounds=min(fitted.rounds, _TRIAL_ROUNDS)) if isinstance(fitted, wvrn.WeightedVote) else fitted
    )


def _fit_all(names: Sequence[str], tables: SqlEvidence, options: MethodOptions) -> dict[str, Fitted]:
    fitted: dict[str, Fitted] = {"majority": majority.Majority(tables.prior)}
    if set(names) & set(LINEAR):
        fitted["ic"] = local = ic.fit(tables.sample.evidence, options)
        if "ica" in names:
            fitted["ica"] = iterative.fit_ica(tables, options, local)
    if "drn" in names:
        fitted["drn"] = votes.fit_drn(tables, options)
    if "wvrn" in names:
        fitted["wvrn"] = votes.fit_wvrn(tables, options)
    return {name: fitted[name] for name in names}


def _choose(tables: SqlEvidence, options: MethodOptions, among: tuple[str, ...]) -> auto.Chosen:
    """Choose a method on held-out rows of the sample."""
    sample, kinds = tables.sample.evidence, tables.graph.kinds
    applies = {
        "majority": True,
        "ic": bool(sample.features.names) or "majority" not in among,
        "drn": any(it.direct for it in kinds),
        "wvrn": bool(kinds),
        "ica": bool(kinds),
    }
    candidates = [name for name in among if applies[name]]
    fitted, found = dict[str, Fitted](), dict[str, Validated]()
    if folds := folds_of(tables, options.seed):
        with log.working("Choosing a method"):
            fitted, found = validate(candidates, tables, options, folds)
    winner = auto.choose(sample, options, found, auto.simplest(candidates), "ica")
    # With rows to spare, a fit without a random fold will do.
    if winner.name not in fitted or sample.holdout.folds or len(sample.known) == tables.class_sizes.sum():
        fitted = _fit_all([winner.name], tables, options)
    return winner.of(fitted[winner.name])
