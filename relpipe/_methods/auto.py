"""Choosing a method by validation inside the known rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from relpipe import _methods
from relpipe._core import log
from relpipe._core.evidence import Evidence, Floats, TargetType
from relpipe._core.options import MethodOptions
from relpipe._learners import ENSEMBLE
from relpipe._methods import ic, reweighting, validating
from relpipe._methods.fitted import Step
from relpipe._methods.stacked.training import Training
from relpipe._targets.metrics import METRICS, titled
from relpipe._validation.folds import folds_to_compare
from relpipe._validation.validated import Validated, score

_STANDARD_ERRORS, _TO_WIN = 2.0, 1.0
# Weights that are fitted on a handful of rows can lose more than links can add to content that is this accurate.
_HANDFUL, _LITTLE_TO_GAIN = 30, 0.8
_CLEARLY_EXPLAINED = 0.35  # an R² that noise hardly reaches, even on too few rows for a test
_BOOSTED = "ic:boosted"


@dataclass(frozen=True)
class Chosen(Step):
    """The method that `auto` chose, fitted on all known rows."""

    chosen: str
    scores: dict[str, float]  # of each candidate
    metric: str = "accuracy"
    validated: Validated | None = field(default=None, repr=False)  # a model file does not keep it

    def infer(self, evidence: Evidence) -> Floats:
        return self.fitted.infer(evidence)

    @property
    def choice(self) -> str:
        return self.chosen

    def notes(self, evidence: Evidence) -> list[str]:
        """Say what was chosen, and why."""
        scores = ", ".join(f"{name} {score:z.3f}" for name, score in self.scores.items())
        why = f"{titled(self.metric)} on held-out known rows: {scores}."
        return [f"auto chose {self.chosen}. {why if scores else 'Too few labels are known to compare methods.'}"]


def fit(evidence: Evidence, options: MethodOptions) -> Chosen:
    """Validate the methods that apply to this evidence, and return the best one."""
    candidates = _candidates(evidence, options)
    if options.features == "auto":
        from relpipe._methods.selecting import resolve_feature_count

        options = resolve_feature_count("auto", evidence, options)
    fitted: dict[str, _methods.Fitted] = {}
    beliefs: dict[str, Floats] = {}
    trusted = False
    if options.selects or "stacked" not in candidates:  # each fold must select for itself
        folds = folds_to_compare(evidence, options.seed)
    else:  # stacking has validated itself, and ic on the way
        training = Training(evidence, options)
        fitted["stacked"] = stack = training.model()
        folds = [each for each in training.folds if len(each.tested)]
        trusted = training.solved or training.content_follows_links or evidence.features.has_history
        trusted = trusted or bool(stack.texts)  # which have shown that they say something, and which no other reads
        if folds:
            beliefs["stacked"] = training.validated()
        if training.solved:
            candidates = ["majority", "stacked"]
        elif not training.affords_ic:
            candidates, trusted = [name for name in candidates if name not in ("ic", _BOOSTED)], True
        elif folds and "ic" in candidates:
            learners = {"ic": options.learner, _BOOSTED: "boosted"}
            beliefs |= {name: training.independent(it) for name, it in learners.items() if name in candidates}
    presumed = candidates[-1] if trusted else simplest(candidates)
    for name in log.track([name for name in candidates if folds and name not in beliefs], "Choosing a method"):
        beliefs[name] = validating.held_out(name, evidence, options, folds).predictions
    found = {name: Validated.of(evidence, folds, beliefs[name]) for name in candidates if folds}
    if "ic" in found and len(found["ic"].truth) < _HANDFUL and options.metric == "accuracy":
        presumed = "ic" if score(evidence.target, "accuracy", found["ic"]) >= _LITTLE_TO_GAIN else presumed
    winner = choose(
        evidence, options, found, presumed, "stacked" if evidence.relations or evidence.values is not None else None
    )
    return winner.of(fitted.get(winner.name) or _methods.fit_named(winner.name, evidence, options))


def simplest(candidates: Sequence[str]) -> str:
    """Return the candidate to presume before any validation."""
    return next(name for name in ("ic", "drn", "majority") if name in candidates)


@dataclass(frozen=True)
class Winner:
    """The candidate that won, and how its probabilities are to be adjusted."""

    name: str
    scores: dict[str, float]
    metric: str
    adjustment: reweighting.Adjustment | None = None
    validated: Validated | None = None

    def of(self, fitted: _methods.Fitted) -> Chosen:
        """Return the result of `auto`, given the winner fitted on all known rows."""
        adjusted = reweighting.Reweighted(fitted, *self.adjustment) if self.adjustment else fitted
        return Chosen(adjusted, self.name, self.scores, self.metric, self.validated)


def choose(
    evidence: Evidence, options: MethodOptions, found: Mapping[str, Validated], presumed: str, fullest: str | None
) -> Winner:
    """Choose among validated candidates by the options' metric. `presumed` and `fullest` are as for `best`."""
    target, metric = evidence.target, METRICS[options.metric]
    adjustments = {name: _adjustment(evidence, options, name, each) for name, each in found.items()}
    found = {name: it.applied(found[name]) if it else found[name] for name, it in adjustments.items()}
    scores = {name: score(target, options.metric, each) for name, each in found.items()}
    if not found or np.isnan(scores[presumed]):
        return Winner(presumed, {}, options.metric)
    if options.metric == "accuracy" or metric.of_numbers:
        name = best(target, found, presumed, None if evidence.holdout.by_fold else fullest)
        if (
            metric.of_numbers and score(target, "r2", found[name]) < _CLEARLY_EXPLAINED
        ):  # on noise, anything but the mean loses
            name = best(target, {each: found[each] for each in ("majority", name)}, "majority", None)
    else:
        name = max([presumed, *found], key=lambda name: round(metric.gain(scores[name], 0), 9))
    return Winner(name, scores, options.metric, adjustments[name], found[name])


def _adjustment(
    evidence: Evidence, options: MethodOptions, name: str, found: Validated
) -> reweighting.Adjustment | None:
    """Calibrate a method that will meet rows unlike those it learned from, and weight the classes for the metric."""
    if evidence.values is not None:
        return None
    calibrates = name not in ("stacked", "majority") and (evidence.holdout.folds or options.metric == "log-loss")
    plain = reweighting.calibration(found) if calibrates else None
    if (powers := METRICS[options.metric].balancing) == (0.0,) or name == "majority":
        return plain
    tried = [reweighting.balancing(evidence.prior, power, plain) for power in powers]
    return max(tried, key=lambda it: round(score(evidence.target, options.metric, it.applied(found)), 9))


def best(target: TargetType, found: Mapping[str, Validated], presumed: str, fullest: str | None) -> str:
    """Return the presumed method, unless another has a lower error or loss by more than luck.

    With links, the `fullest` method alone sees all the evidence, so it needs less to win than to lose.
    """
    wrong = {name: it.by_cluster(target.errors(it.truth, it.predictions)) for name, it in found.items()}
    losses = {name: it.by_cluster(target.losses(it.truth, it.predictions)) for name, it in found.items()}

    def wins(name: str) -> bool:
        errors = _TO_WIN if name == fullest else _STANDARD_ERRORS
        gains = (loss[presumed] - loss[name] for loss in (wrong, losses))
        return any(each.sum() > errors * np.sqrt(np.square(each).sum()) + 1e-9 for each in gains)

    return min(filter(wins, found), key=lambda name: round(losses[name].mean(), 9), default=presumed)


def _candidates(evidence: Evidence, options: MethodOptions) -> list[str]:
    """Return the methods that have something to go by, simplest first."""
    content, linked = bool(evidence.features.names), bool(evidence.relations)
    applies = {
        "majority": True,
        "ic": content
        and (options.selects or not options.stacks or ic.learners_to_try(evidence, options) != [ENSEMBLE]),
        _BOOSTED: "boosted" in ic.learners_to_try(evidence, options)[1:],
        "drn": any(relation.direct for relation in evidence.relations),
        "ica": linked
        and evidence.values is None
        and bool(options.aggregate or options.iterations or options.hops > 1),  # its options
        "stacked": options.stacks and (content or linked or bool(evidence.features.texts)),
    }
    return [name for name in applies if applies[name]]
