"""Methods: from Evidence to class probabilities for its hidden rows."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import TYPE_CHECKING, Protocol, cast

from relpipe._core.options import MethodOptions

if TYPE_CHECKING:
    from relpipe._core.evidence import Evidence, Floats

# Each name's module has `fit(evidence, settings)`. It is imported on first use, to keep --help quick.
METHODS = {
    "auto": "auto",
    "majority": "majority",
    "ic": "ic",
    "drn": "drn",
    "wvrn": "wvrn",
    "ica": "ica",
    "cautious-ica": "cautious_ica",
    "gibbs": "gibbs",
    "rdn": "rdn",
    "mln": "mln",
    "lbp": "markov.lbp",
    "mean-field": "markov.mean_field",
    "stacked": "stacked",
}
WITH_AGGREGATES = frozenset({"ica", "cautious-ica", "gibbs", "rdn"})
WITHOUT_LEARNER = frozenset({"majority", "drn", "wvrn", "mln"})


class Fitted(Protocol):
    def infer(self, evidence: Evidence) -> Floats:
        """Hidden rows by classes. The evidence may be other than that of the fit, if it has the same columns."""
        ...


def load(method: str) -> Callable[[Evidence, MethodOptions], Fitted]:
    return cast(
        "Callable[[Evidence, MethodOptions], Fitted]", importlib.import_module(f"{__name__}.{METHODS[method]}").fit
    )


def fit(method: str, evidence: Evidence, options: MethodOptions) -> Fitted:
    if options.balance and method != "majority":  # the baseline stays what it is
        from relpipe._methods import reweighting

        return reweighting.fit(method, evidence, options)
    if options.selects and method != "auto":  # auto selects in each trial
        from relpipe._methods import selecting

        return selecting.fit(method, evidence, options)
    return load(method)(evidence, options)


def layers(fitted: Fitted) -> list[Fitted]:
    """Class weights, auto's choice and a selection each wrap a fitted method. Outermost first."""
    inner = getattr(fitted, "fitted", None)
    return [fitted, *(layers(inner) if inner else [])]


def chosen(fitted: Fitted) -> str | None:
    """What `auto` picked."""
    return next((each.chosen for each in layers(fitted) if hasattr(each, "chosen")), None)
