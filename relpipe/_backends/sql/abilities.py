"""What of a job the engine can run, and what of it needs Python where the rows lie."""

from relpipe import _methods
from relpipe._backends.base import Job
from relpipe._backends.sql import methods
from relpipe._core.evidence import Objective
from relpipe._core.names import option
from relpipe._core.options import MethodOptions
from relpipe._learners import is_linear, learner_name
from relpipe._methods import auto, ic, majority, reweighting
from relpipe._methods.combinations import Combined
from relpipe._methods.numbers import intervals, means, scales
from relpipe._methods.numbers.own_scale import OwnScale
from relpipe._methods.rules_of_thumb import RepeatedClass, RepeatedNumber
from relpipe._methods.stacked.averaging import Averaged
from relpipe._methods.stacked.model import Stacked
from relpipe._methods.survival.model import Survival

_STEPS = auto.Chosen | reweighting.Reweighted | intervals.WithIntervals | scales.Rescaled | Combined | Averaged
_IN_BLOCKS = (
    Stacked
    | ic.Independent
    | majority.Majority
    | means.NeighborMean
    | OwnScale
    | RepeatedNumber
    | RepeatedClass
    | Survival
)


def obstacle(job: Job) -> str | None:
    """Name the first part of a job that needs all rows in memory, if any does."""
    options = job.options
    obstacles = [
        options.evaluation.by_table and option("by_table"),
        options.evaluation.known and option("known"),
        *(method_obstacle(spec.method, spec.options, job.objective) for spec in job.methods),
        job.fitted and not _can_apply(job.fitted) and "this model",
        options.learning.features == "auto" and option("features", "auto"),
        options.learning.select_links and option("select_links"),
    ]
    return next((str(name) for name in obstacles if name), None)


def method_obstacle(method: str, options: MethodOptions, objective: Objective) -> str | None:
    """Name what keeps a method with these options from running in the engine, if anything does."""
    asks_for_ica = bool(options.aggregate or options.iterations) and _methods.supports("ica", objective)
    relabels = method == "ica" or (method == "auto" and asks_for_ica)
    obstacles = {
        f"the method {method}": not _methods.supports(method, "sql"),
        f"wvrn for {objective}": method == "wvrn" and not methods.has_own_form(method, objective),
        f"the learner {learner_name(options.learner)}": not _methods.supports(method, "sql", options.learner),
        "ica with a learner that is not linear": relabels and not is_linear(options.learner),
        option("hops"): options.hops > 1,
        option("features"): options.features is not None,
        option("select_links"): options.select_links,
    }
    return next((name for name, applies in obstacles.items() if applies), None)


def needing_python(job: Job) -> str | None:
    """Name the first part of a job that SQL alone cannot run. `auto` is none, since it can do without `stacked`."""
    learning = (it for it in job.methods if _methods.supports(it.method, "learner"))
    parts = [
        not methods.has_own_form("majority", job.objective) and f"predicting {job.objective}",
        job.has_open_rows and "learning from open rows",
        job.options.outputs.explain and option("explain"),
        any(it.method == "stacked" for it in job.methods) and "the method stacked",
        not all(is_linear(it.options.learner) for it in learning) and "a learner that is not linear",
        job.fitted and not methods.runs(job.fitted) and "this model",
    ]
    return next((str(name) for name in parts if name), None)


def _can_apply(fitted: _methods.Fitted) -> bool:
    has_known_steps = all(isinstance(step, _STEPS) for step in fitted.steps)
    return methods.runs(fitted) or (has_known_steps and isinstance(fitted.core, _IN_BLOCKS))
