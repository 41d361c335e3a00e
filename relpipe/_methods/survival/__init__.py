"""Learning from rows whose blank means "not yet", and validating that by replaying earlier dates."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from relpipe._core.evidence import Evidence, Features, Floats, Ints, Mask, Values
from relpipe._core.evidence.clock import Clock
from relpipe._core.evidence.folds import Fold
from relpipe._core.evidence.population import population_of
from relpipe._core.evidence.survival_curve import SurvivalCurve
from relpipe._core.options import MethodOptions
from relpipe._methods.survival import hazards, location
from relpipe._methods.survival.model import Remaining, Survival, tree_inputs
from relpipe._validation.validated import Validated

_MOST_ROWS = 50_000  # to learn from
_SHIFT = 0.02  # of the usual duration, which is added before its logarithm is taken, since it may be zero
_SPREAD = (0.1, 0.9)  # the quantiles between which it is measured
_TILTS = np.linspace(0, 1.5, 31)  # powers of the spread, by which rows may be weighted
_MOST_WIDENING = 0.4  # of a tail, to which the replays can shrink it


def fit(method: str, evidence: Evidence, options: MethodOptions) -> Survival:
    """Fit on all rows, and validate on the holdout's dates. `majority` reads no feature, and `ic` grows no trees."""
    model = fit_at(method, evidence, None, options)
    if not (folds := [tested(evidence, fold, options) for fold in evidence.holdout.folds]):
        return model
    predictions = replayed(method, evidence, folds, options)
    rows = np.concatenate([fold.tested for fold in folds])
    held_out = replace(Validated.of(evidence, folds, predictions), truth=outcomes(evidence, rows, options))
    return replace(_widened(model, held_out) if evidence.target.is_continuous else model, validated=held_out)


def replayed(method: str, evidence: Evidence, folds: Sequence[Fold], options: MethodOptions) -> Floats:
    """Fit at the date of each fold, and predict the rows that it tests."""
    return np.concatenate([predicted_then(fit_at(method, evidence, fold, options), evidence, fold) for fold in folds])


def predicted_then(model: Survival, evidence: Evidence, fold: Fold) -> Floats:
    """Predict the rows that a fold tests, as they were at its date."""
    assert evidence.clock
    return model.predict(evidence.features.take(fold.tested), _facts_then(evidence.clock, fold))


def tested(evidence: Evidence, fold: Fold, options: MethodOptions) -> Fold:
    """Return a fold with the rows that can be scored. One that never ends has a class, but no number.

    The errors of numbers grow with the wait, so those rows are weighted to be as uncertain as today's.
    """
    assert evidence.clock
    if not evidence.target.is_continuous:
        return fold
    fold = fold.testing(np.isfinite(_completed(evidence, options.seed)[fold.tested]))
    today = np.flatnonzero(evidence.clock.is_open)
    if not len(fold.tested) or not len(today):
        return fold
    model = fit_at("auto", evidence, None, options)

    def spreads(rows: Ints, facts: Floats) -> Floats:
        remaining = Remaining(model, evidence.features.take(rows), facts)
        low, high = (remaining.quantile(np.full(len(rows), share)) for share in _SPREAD)
        return high - low + model.shift

    then = spreads(fold.tested, _facts_then(evidence.clock, fold))
    power = 1 if options.metric == "mae" else 2
    wanted = np.mean(spreads(today, evidence.clock.facts[today]) ** power)
    tilted = (fold.weights * then**tilt for tilt in _TILTS)
    weights = min(tilted, key=lambda weights: abs(np.average(then**power, weights=weights) - wanted))
    return replace(fold, weights=weights / weights.mean())


def outcomes(evidence: Evidence, rows: Ints, options: MethodOptions) -> Values:
    """Return the labels of some rows. For one that is still open, that is drawn from what the fullest model expects.

    Leaving those out would score only the quick rows.
    """
    assert evidence.clock
    durations = _completed(evidence, options.seed)[rows]
    drawn = fit_at("auto", evidence, None, options).outcome_of(durations, evidence.clock.facts[rows])
    return np.where(np.isin(rows, evidence.known), evidence.truth[rows], drawn)


def _completed(evidence: Evidence, seed: int) -> Floats:
    """Return all rows' durations, with a draw for each open one."""
    assert evidence.clock
    clock = evidence.clock

    def draw() -> Floats:
        rows = np.flatnonzero(clock.is_open)
        model = fit_at("auto", evidence, None, MethodOptions(seed=seed))
        remaining = Remaining(model, evidence.features.take(rows), clock.facts[rows])
        random = np.random.default_rng(seed)
        shares = (random.permutation(len(rows)) + 0.5) / max(len(rows), 1)
        durations = clock.durations.copy()
        will_end = random.random(len(rows)) < remaining.share_that_ends
        durations[rows] = np.where(will_end, remaining.quantile(shares), np.inf)
        return durations

    return clock.cached(("completed", seed), draw)


def _facts_then(clock: Clock, fold: Fold) -> Floats:
    assert fold.after is not None
    return clock.among(fold.tested).earlier(fold.after)[1].facts


def fit_at(method: str, evidence: Evidence, fold: Fold | None, options: MethodOptions) -> Survival:
    """Fit on the rows as they were at the date of a fold, or else as they are."""
    assert evidence.clock
    clock = evidence.clock
    setback = fold.after if fold else None
    reads_features = method not in ("majority", "drn", "wvrn")
    boosts = method in ("auto", "stacked") or (reads_features and options.learner == "boosted")

    def learn() -> Survival:
        rows = np.flatnonzero(_is_drawn(evidence, clock, options.seed))
        then = clock.among(rows)
        if setback:
            begun, then = then.earlier(setback)
            rows = rows[begun]
        features = evidence.features.take(rows)
        return _learn(features, then, options.seed, reads_features=reads_features, boosts=boosts)

    tail = (1 - options.coverage) / 2
    return replace(
        clock.cached((setback, reads_features, boosts, options.seed, len(evidence.features.names)), learn),
        width=evidence.target.prediction_width,
        gives_medians=options.metric == "mae",
        low_share=tail,
        high_share=1 - tail,
        is_chosen=method == "auto",
    )


def _is_drawn(evidence: Evidence, clock: Clock, seed: int) -> Mask:
    """Choose the rows to learn from. The open ones must be as large a share of them as of all rows."""
    population = population_of(evidence)
    hidden_rate = len(evidence.hidden) / max(population.count - population.known_count, 1) or 1.0
    known_rate = len(evidence.known) / population.known_count
    rate = min(hidden_rate, known_rate, _MOST_ROWS / population.count)
    chances = np.full(len(clock.durations), rate / known_rate)
    chances[evidence.hidden] = rate / hidden_rate
    return np.random.default_rng(seed).random(len(chances)) < chances


def _learn(features: Features, clock: Clock, seed: int, *, reads_features: bool, boosts: bool) -> Survival:
    is_open, step = clock.is_open, clock.dial.step
    within_step = step * np.random.default_rng(seed).random(len(is_open))
    durations = np.maximum(np.where(is_open, clock.earliest, clock.durations + within_step), 0)
    shift = _SHIFT * float(np.median(durations[durations > 0]))
    times = np.log(durations + shift)
    found = location.Location([], np.zeros(len(times)))
    if reads_features:
        found = location.fit(features, times, is_open, seed, boosts=boosts)
    inputs = tree_inputs(features, found.held_out, clock.facts) if boosts else None
    rates = hazards.fit(times - found.held_out, is_open, inputs, seed)
    curve = SurvivalCurve.of(times, is_open)
    typical = float(curve.times[np.argmax(curve.shares <= max(0.5, curve.shares[-1]))])
    return Survival(tuple(found.models), rates, typical, shift, step, clock.dial.readout, width=0)


def _widened(model: Survival, held_out: Validated) -> Survival:
    """Widen the intervals as far as the replayed ones missed more often than was asked for."""
    missed = held_out.mean(
        (held_out.truth < held_out.predictions[:, 1]) | (held_out.truth > held_out.predictions[:, 2])
    )
    allowed = 2 * model.low_share
    error = np.sqrt(allowed * (1 - allowed) / (held_out.clusters.max() + 1))
    tail = model.low_share * float(np.clip(allowed / max(missed - error, 1e-9), _MOST_WIDENING, 1))
    return replace(model, low_share=tail, high_share=1 - tail)
