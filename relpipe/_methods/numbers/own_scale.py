"""Learning each row of a forecast on its own scale: as a departure from its smoothed forecast, in units of its size."""

from dataclasses import dataclass, replace

import numpy as np

from relpipe._core.evidence import Evidence, Features, Floats, Ints
from relpipe._core.evidence.population import population_of
from relpipe._core.options import MethodOptions, SeriesFeatures
from relpipe._learners.base import Classifier, no_neighbors
from relpipe._methods import ic
from relpipe._methods.fitted import Fitted
from relpipe._validation.comparison import LIKELY, beats_luck
from relpipe._validation.folds import folds_to_compare
from relpipe._validation.validated import Validated, score

_TAIL = 0.001  # of the departures at either end, which are cut back so that no outlier takes the learner for itself
_LARGE = 0.98  # the quantile of a large departure
_FARTHEST = 5.0  # times that, past which any is cut back
_SHARES = np.linspace(0, 1, 5)  # of the learner's correction that may be kept
_LEAST_UNIT = 0.2  # of the level


@dataclass(frozen=True)
class RowScale:
    """The places of the features that give each row its scale, among the numbers."""

    smoothed: int
    spread: int
    level: int
    effects: Ints
    outcomes: Ints
    constant: float  # stands in for a blank smoothed forecast
    usual_spread: float  # and this for a blank spread

    @classmethod
    def of(cls, evidence: Evidence, series: SeriesFeatures | None) -> "RowScale | None":
        """Return the scale, or None if the evidence has no smoothed forecast."""
        places = {feature.name: place for place, feature in enumerate(evidence.features.number_names)}
        if not (series and series.smoothed and {series.smoothed, series.spread, series.level} <= set(places)):
            return None
        effects, outcomes = (
            np.array([places[name] for name in names if name in places], int)
            for names in (series.effects, series.outcomes)
        )
        known = evidence.truth[evidence.known]
        return cls(
            places[series.smoothed],
            places[series.spread],
            places[series.level],
            effects,
            outcomes,
            float(known.mean()),
            float(known.std()) or 1.0,
        )

    def start(self, features: Features) -> Floats:
        return np.nan_to_num(features.numbers[:, self.smoothed], nan=self.constant)

    def spreads(self, features: Features) -> Floats:
        spreads = features.numbers[:, self.spread]
        return np.where(spreads > 0, spreads, np.where(np.isnan(spreads), 1, 1e-6) * self.usual_spread)

    def units(self, features: Features) -> Floats:
        """Return each row's size. It is never far below its level, even in a window in which nothing is expected."""
        level = np.nan_to_num(features.numbers[:, self.level])
        return np.asarray(
            np.sqrt(np.square([self.start(features), self.spreads(features), _LEAST_UNIT * level]).sum(axis=0))
        )

    def relative(self, features: Features, dropped: Ints) -> Features:
        """Return the features with those of the series on each row's scale, and without some indicators."""
        start, unit = self.start(features)[:, None], self.units(features)[:, None]
        numbers = features.numbers.copy()
        numbers[:, self.outcomes] -= start
        numbers[:, np.r_[self.outcomes, self.effects, self.smoothed, self.spread]] /= unit
        kept = np.ones(features.indicators.shape[1])
        kept[dropped] = 0
        indicators = features.indicators.multiply(kept).tocsr() if len(dropped) else features.indicators
        indicators.eliminate_zeros()
        return replace(features, numbers=numbers, indicators=indicators)


@dataclass(frozen=True)
class OwnScale(Fitted):
    """The smoothed forecast, plus a share of what a learner makes of its errors."""

    scale: RowScale
    dropped: Ints  # the indicators of the calendar, which the seasons have accounted for
    model: Classifier
    share: float
    reads_labels = False

    def infer(self, evidence: Evidence) -> Floats:
        population = population_of(evidence)
        return population.for_hidden(self.predict, population.features)

    def predict(self, features: Features) -> Floats:
        predictions = self.scale.start(features)
        if self.share:
            relative = self.scale.relative(features, self.dropped)
            departures = self.model.given(relative)(np.arange(len(features)), no_neighbors(len(features), 1))[:, 0]
            predictions += self.share * departures * self.scale.units(features)
        return predictions[:, None]


def fit(scale: RowScale, evidence: Evidence, options: MethodOptions) -> tuple[OwnScale, Validated]:
    """Fit the options' learner to the departures, and return the whole with what it predicted for held-out rows."""
    features = evidence.features
    start, units = scale.start(features), scale.units(features)
    departures = (evidence.truth - start) / units
    farthest = _FARTHEST * np.nanquantile(np.abs(departures), _LARGE)
    low, high = np.nanquantile(departures, [_TAIL, 1 - _TAIL]).clip(-farthest, farthest)
    dropped = np.array(
        [at for at, feature in enumerate(features.indicator_names) if feature.is_of_calendar],
        int,
    )
    spread = float(np.nanstd(departures.clip(low, high))) or 1.0
    relative = replace(evidence, features=scale.relative(features, dropped), values=departures.clip(low, high) / spread)
    fitted, held_out = ic.fit_and_hold_out(relative, options, folds_to_compare(evidence, options.seed))
    rows = held_out.rows

    def in_own_unit(share: float) -> Validated:
        predictions = start[rows] + share * spread * held_out.predictions[:, 0] * units[rows]
        return replace(held_out, truth=evidence.truth[rows], predictions=predictions[:, None])

    share = 0.0
    if len(rows):
        error = "mae" if options.medians else "rmse"
        errors = np.array([score(evidence.target, error, in_own_unit(each)) for each in _SHARES.tolist()])
        share = _share_to_keep(_SHARES[errors <= errors[0]], held_out, evidence, medians=options.medians)
    return OwnScale(scale, dropped, fitted.model, share * spread), in_own_unit(share)


def _share_to_keep(shares: Floats, held_out: Validated, evidence: Evidence, *, medians: bool) -> float:
    """Return that of some shares of a correction which gains most in its worst period, or 0 if that may be luck.

    Rows can be lucky one by one, and so can all rows of a window together.
    """
    errors = np.abs(held_out.truth - np.outer(shares, held_out.predictions[:, 0]))
    losses = errors if medians else np.square(errors)
    by_period = np.array([np.bincount(held_out.periods, (losses[0] - each) * held_out.weights) for each in losses])
    best = int(by_period.min(axis=1).argmax())
    gains = losses[0] - losses[best]
    order = evidence.holdout.order
    windows = np.unique(order.values[held_out.rows], return_inverse=True)[1] if order else held_out.clusters
    sums = held_out.by_cluster(gains), np.bincount(windows, gains * held_out.weights)
    return float(shares[best]) if all(beats_luck(np.asarray(each, float), LIKELY) for each in sums) else 0.0
