"""Scoring past predictions of numbers or dates."""

import math
from collections.abc import Mapping

from relpipe._engines import sql
from relpipe._engines.base import Engine
from relpipe._engines.sql import Sql
from relpipe._predictions.scores.measured import Measured, is_selected

_ASPECTS = {"prediction": "their predictions are {} than the rest", "width": "their intervals are {} than the rest"}
_COMPARISONS = {"prediction": ("lower", "higher"), "width": ("narrower", "wider")}


def measure_numbers(engine: Engine, joined: Sql, metric: str) -> dict[int, Measured]:
    """Score each run, by its number. `joined` selects the predictions with their labels."""
    found = engine.frame(sql.step("scores/numbers", joined=joined)).set_index("run").astype(float)
    if metric == "mae":
        found = found.join(engine.frame(sql.step("scores/around_median", joined=joined)).set_index("run"))
    return {int(run): _measured(sums, metric) for run, sums in zip(found.index, found.to_dict("records"), strict=True)}  # type: ignore[arg-type]


def _measured(sums: Mapping[str, float], metric: str) -> Measured:
    found, due, scored = (int(sums[name]) for name in ("found", "due", "scored"))
    if not scored:
        return Measured(found, due, 0)
    squares, variance = sums["squared_error"], sums["label_variance"]
    error_of_squares = math.sqrt(sums["squared_error_variance"] / scored)
    if metric == "mae":
        score, baseline = sums["error"], sums["around_median"]
        standard_error = math.sqrt(max(squares - score**2, 0) / scored)
    elif metric == "rmse":
        score, baseline = math.sqrt(squares), math.sqrt(variance)
        standard_error = error_of_squares / (2 * score) if score else 0
    elif variance:
        score, baseline = 1 - squares / variance, 0.0
        standard_error = error_of_squares / variance
    else:
        score = baseline = standard_error = math.nan
    if scored < 2:
        standard_error = math.inf
    return Measured(found, due, scored, score, baseline, standard_error, coverage=sums["coverage"], bias=_bias(sums))


def _bias(sums: Mapping[str, float]) -> str | None:
    for name, words in _ASPECTS.items():
        of_scored, of_all = sums[f"scored_{name}"], sums[name]
        if is_selected(int(sums["scored"]), int(sums["due"]), of_scored, of_all, sums[f"{name}_variance"]):
            return words.format(_COMPARISONS[name][of_scored > of_all])
    return None
