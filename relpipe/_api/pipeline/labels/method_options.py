"""Checking a call's methods, learner and metric against each other and against the kind of its target."""

from collections.abc import Sequence
from dataclasses import replace

from relpipe import _methods
from relpipe._core.checks import check_choice
from relpipe._core.errors import UsageError
from relpipe._core.evidence import TargetType
from relpipe._core.names import listed, option
from relpipe._core.option_table import DEFAULTS
from relpipe._core.options import MethodOptions, Options, SeriesFeatures, TaskOptions
from relpipe._learners import check_learner, check_suits
from relpipe._questions.task import Task
from relpipe._targets.base import Target
from relpipe._targets.metrics import METRICS
from relpipe._targets.registry import TARGETS, kinds_for

_METHODS_OF_OPEN_ROWS = ("auto", "stacked", "ic", "ic:boosted", "majority")


def check_methods(options: Options) -> None:
    """Refuse, before any table is read, the methods and options that no target of this call could take."""
    check_learner(options.learning.learner)
    if options.task.task is None:
        _list_methods(options, options.learning, DEFAULTS["methods"])
        return
    kind = kinds_for(options.task.task)[-1]
    learning = learning_options(options, kind)
    _check_suit(options, kind, _list_methods(options, learning, _able(DEFAULTS["methods"], kind)), learning, advice="")


def methods_for(options: Options, task: Task) -> list[_methods.MethodSpec]:
    """Return the call's methods for a task. Of several, the baseline comes first unless it is listed."""
    kind = type(task.target)
    learning = learning_options(options, kind, task.question.series_features)
    methods = _list_methods(options, learning, _able(task.question.default_methods, kind))
    advice = ""
    if options.task.task is None and not task.question.made_by_rule:  # the kind was a guess from the values
        other = next(other.command for other in TARGETS if other.command != kind.command)
        advice = f" If the target is read wrongly, pass {option('task', other)}."
    _check_suit(options, kind, methods, learning, advice)
    return methods


def learning_options(options: Options, kind: type[Target], series: SeriesFeatures | None = None) -> MethodOptions:
    """Return the options of learning, with a kind of target's own metric unless another was asked for."""
    ranks = options.task.positive and "positive" in kind.own_options
    metric = options.values.get("metric") or ("average-precision" if ranks else kind.default_metric)
    return replace(options.learning, metric=metric, series=series)


def with_open_rows(options: Options) -> TaskOptions:
    """Return the task's options with whether blanks that mean "not yet" are to be looked for, and can be modeled."""
    values, learning = options.values, options.learning
    compared = _compared_methods(values["methods"], ()) if "methods" in values else []
    obstacles = {
        f"the method {name}": name not in _METHODS_OF_OPEN_ROWS for name in [*compared, values.get("method", "auto")]
    }
    obstacles[option("learner")] = learning.learner not in (None, "boosted")
    obstacles[option("split", options.evaluation.split)] = options.evaluation.split != "auto"
    for name in ("features", "select_links", "balance", "transform", "sql", "by_table", "known"):
        obstacles[option(name)] = bool(values.get(name))
    # A command that takes a filter puts a whole question. A diagnosis is of the links between the known rows.
    finds = "where" in values and "null" not in values and options.evaluation.split != "kfold"
    obstacle = next((name for name, applies in obstacles.items() if applies), None)
    return replace(options.task, finds_open_rows=finds, obstacle_to_open_rows=obstacle)


def check_flag(flag: str | None, target: TargetType) -> None:
    """Refuse to flag rows without a class to flag."""
    if flag and target.positive is None:
        raise UsageError(
            f"{option('flag')} needs the class to look for, since there are more than two. Name one of "
            f"{listed(target.classes, 12)} with {option('positive')}, at the fit."
        )


def check_own_options(options: Options, kind: type[Target], advice: str = "") -> None:
    """Refuse an option that only other kinds of target have."""
    for name in (name for other in TARGETS for name in other.own_options if name not in kind.own_options):
        if options.values.get(name, DEFAULTS[name]) != DEFAULTS[name]:
            instead = f"Use {option('min_score')}" if name == "min_accuracy" else "Leave it out"
            raise UsageError(f"{option(name)} is not for {kind.kind_name}. {instead}.{advice}")


def _able(methods: Sequence[str], kind: type[Target]) -> list[str]:
    """Put `stacked` in the place of any default method that cannot learn a kind of target."""
    return [method if _methods.supports(method, kind.objective) else "stacked" for method in methods]


def _list_methods(options: Options, learning: MethodOptions, defaults: Sequence[str]) -> list[_methods.MethodSpec]:
    """Return the methods that a call compares, if it compares any, and last the one that it predicts with."""
    values = options.values
    names = _compared_methods(values["methods"], defaults) if "methods" in values else []
    if "method" in values:
        names.append(check_choice("method", values["method"], _methods.METHODS))
        if options.outputs.explain:
            _methods.require(values["method"], "reasons", learning.learner)
    if "methods" in values and not names:
        raise UsageError(f"{option('methods')} is empty. List some, as in {option('methods', 'ic,drn,ica')}.")
    if "methods" in values and "majority" not in names:
        names.insert(0, "majority")
    methods = _methods.parse_methods(names, learning)
    if learning.rules is not None and not any(_methods.supports(spec.method, "rules") for spec in methods):
        listing = "method" if "method" in values else "methods"
        raise UsageError(f"{option('rules')} is for the method mln. Add {option(listing, 'mln')}.")
    return methods


def _compared_methods(given: Sequence[str] | None, defaults: Sequence[str]) -> list[str]:
    """Return the names in the option `methods`. Without it, `evaluate` compares `auto` too."""
    if given is None:
        return [*defaults, "auto"]
    if tuple(given) == tuple(DEFAULTS["methods"]):
        return list(defaults)
    return [name.strip() for group in given for name in group.split(",") if name.strip()]


def _check_suit(
    options: Options, kind: type[Target], methods: Sequence[_methods.MethodSpec], learning: MethodOptions, advice: str
) -> None:
    """Refuse what has no meaning for a kind of target. `advice` ends the message."""
    for spec in methods:
        if not _methods.supports(spec.method, kind.objective):
            *able, last = (name for name in _methods.METHODS if _methods.supports(name, kind.objective))
            raise UsageError(
                f"the method {spec.method} has no meaning for {kind.kind_name}. Use {', '.join(able)} or {last}."
            )
        check_suits(spec.options.learner, kind.objective)
    check_suits(learning.learner, kind.objective)
    suitable = [name for name, metric in METRICS.items() if metric.objective == kind.objective]
    if learning.metric not in suitable:
        raise UsageError(
            f"the metric {learning.metric} is not for {kind.kind_name}. Use one of {', '.join(suitable)}.{advice}"
        )
    check_own_options(options, kind, advice)
