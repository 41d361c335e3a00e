"""The typical error of each row of a forecast: its series' own, grown with the step, and corrected by boosted trees."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from relpipe._core.evidence import Evidence, Features, Floats, Ints
from relpipe._core.evidence.population import population_of
from relpipe._core.options import MethodOptions
from relpipe._methods.numbers import difficulty
from relpipe._methods.numbers.own_scale import RowScale
from relpipe._methods.numbers.scales import Scale
from relpipe._validation.validated import Validated

if TYPE_CHECKING:
    from lightgbm import Booster

_POWERS = np.linspace(0, 0.5, 21)  # of the step, by which errors may grow beyond what smoothing expects
_LARGEST_ERRORS = 0.99  # the quantile at which errors are capped to choose one


@dataclass(frozen=True)
class RowWidths:
    """The trees see nothing that tells one step from another by chance, so that intervals widen with distance."""

    rows: RowScale
    unit: float  # the spread of the scale that intervals are measured on
    step: int | None  # its place among the numbers
    power: float
    shapes: Ints  # the numbers that the trees read as they are
    boosters: tuple[Booster, ...]

    def facts(self, features: Features) -> Floats:
        """Return each row's width before the trees, and then what they read."""
        spreads = self.rows.spreads(features)
        steps = 1 if self.step is None else features.numbers[:, self.step]
        level = features.numbers[:, self.rows.level]
        start = self.rows.start(features)
        recent = features.numbers[:, self.rows.outcomes[:1]]
        moves = np.abs(recent - level[:, None]) / self.rows.units(features)[:, None]
        inputs = [level, start / spreads, moves, features.numbers[:, self.shapes]]
        return np.column_stack([spreads * steps**self.power / self.unit, *inputs])

    def predict(self, scaled_predictions: Floats, facts: Floats) -> Floats:
        """Return the difficulty of some rows."""
        widths = facts[:, 0]
        return widths * difficulty.predict_sizes(self.boosters, _inputs(facts)) if self.boosters else widths


def fit(
    rows: RowScale, evidence: Evidence, held_out: Validated, scale: Scale, options: MethodOptions
) -> tuple[RowWidths, Floats]:
    """Return the widths that suit the held-out errors, and each held-out row's as the other rows tell it."""
    assert options.series
    places = {feature.name: place for place, feature in enumerate(evidence.features.number_names)}
    shapes = np.array([places[name] for name in options.series.shapes if name in places], int)
    widths = RowWidths(rows, scale.spread, places.get(options.series.step or ""), 0.0, shapes, ())
    features = evidence.features.take(held_out.rows)
    errors = np.abs(held_out.truth - held_out.predictions[:, 0])
    if widths.step is not None:
        widths = replace(
            widths, power=_growth(errors / rows.spreads(features), features.numbers[:, widths.step], held_out)
        )
    facts = widths.facts(features)
    relative = errors / facts[:, 0]
    if not difficulty.can_learn(held_out, relative, options.seed):
        return widths, facts[:, 0]
    boosters, sizes = difficulty.learn_sizes(
        _inputs(facts), relative, held_out, population_of(evidence).count, options.seed
    )
    return replace(widths, boosters=boosters), facts[:, 0] * sizes


def _growth(errors: Floats, steps: Floats, held_out: Validated) -> float:
    """Return the power of the step that makes the sizes of some errors likeliest."""
    capped = np.minimum(errors, np.quantile(errors, _LARGEST_ERRORS))
    mean_logarithm = held_out.mean(np.log(steps))
    losses = [held_out.mean(capped / steps**power) * np.exp(power * mean_logarithm) for power in _POWERS]
    return float(_POWERS[np.argmin(losses)])


def _inputs(facts: Floats) -> Floats:
    return facts[:, 1:].astype(np.float32)
