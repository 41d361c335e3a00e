"""Checking a call's methods, learner and metric against each other and against the type of its target."""

from dataclasses import replace

from relpipe import _methods
from relpipe._core.checks import check_choice
from relpipe._core.errors import UsageError
from relpipe._core.names import option
from relpipe._core.option_table import DEFAULTS
from relpipe._core.options import Options
from relpipe._learners import check_learner, check_suits
from relpipe._targets.metrics import METRICS

_FOR_CLASSES = ("min_accuracy", "balance", "aggregate", "hops", "exact_hops", "rules", "precision", "top")
_FOR_NUMBERS = ("coverage",)


def check_methods(options: Options, *, numbers: bool | None) -> list[_methods.MethodSpec]:
    """Return the call's methods. Where several are compared, the majority baseline comes first unless it is listed.

    Once it is known whether the target holds `numbers`, they are checked against that, and get its default metric.
    """
    values, learner = options.values, options.learning.learner
    check_learner(learner)
    given = values.get("methods", ())
    listed = tuple(DEFAULTS["methods"]) if given is None else given
    names = [name.strip() for group in listed for name in group.split(",") if name.strip()]
    if options.task.events and listed == tuple(DEFAULTS["methods"]):
        names = ["ic", "auto"]  # no label is a neighbor's, so drn and ica have nothing to go by
    elif numbers and listed == tuple(DEFAULTS["methods"]):
        names = ["stacked" if name == "ica" else name for name in names]
    names += ["auto"] * (given is None)
    if numbers and not values.get("metric"):
        options.learning = replace(options.learning, metric="rmse")
    if "method" in values:
        names.append(check_choice("method", values["method"], _methods.METHODS))
        if options.outputs.explain:
            _methods.require(values["method"], "reasons", learner)
    if "methods" in values and not names:
        raise UsageError(f"{option('methods')} is empty. List some, as in {option('methods', 'ic,drn,ica')}.")
    baseline = ["majority"] if "methods" in values and "majority" not in names else []
    methods = _methods.parse_methods([*baseline, *names], options.learning)
    if options.learning.rules is not None and not any(_methods.supports(spec.method, "rules") for spec in methods):
        listing = "method" if "method" in values else "methods"
        raise UsageError(f"{option('rules')} is for the method mln. Add {option(listing, 'mln')}.")
    if numbers is not None:
        _check_task(options, methods, numbers=numbers)
    return methods


def _check_task(options: Options, methods: list[_methods.MethodSpec], *, numbers: bool) -> None:
    """Refuse what has no meaning for this type of target."""
    values, kind = options.values, "numbers" if numbers else "classes"
    other = "classify" if numbers else "regress"
    switch = (
        ""
        if options.task.task or options.task.events
        else f" If the target is read wrongly, pass {option('task', other)}."
    )
    for spec in methods:
        if numbers and not _methods.supports(spec.method, "numbers"):
            *able, last = (name for name in _methods.METHODS if _methods.supports(name, "numbers"))
            raise UsageError(f"the method {spec.method} has no meaning for numbers. Use {', '.join(able)} or {last}.")
        check_suits(spec.options.learner, "numbers" if numbers else "classes")
    check_suits(options.learning.learner, "numbers" if numbers else "classes")
    if METRICS[options.learning.metric].of_numbers != numbers:
        suitable = ", ".join(name for name, metric in METRICS.items() if metric.of_numbers == numbers)
        raise UsageError(f"the metric {options.learning.metric} is not for {kind}. Use one of {suitable}.{switch}")
    for name in _FOR_CLASSES if numbers else _FOR_NUMBERS:
        if values.get(name, DEFAULTS[name]) != DEFAULTS[name]:
            instead = f"Use {option('min_score')}" if name == "min_accuracy" else "Leave it out"
            raise UsageError(f"{option(name)} is not for {kind}. {instead}.{switch}")
