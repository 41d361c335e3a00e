"""Scoring the methods of a label side by side."""

from collections.abc import Sequence
from dataclasses import replace

from relpipe._analysis.evaluation.by_table import table_losses
from relpipe._analysis.evaluation.comparison import compare
from relpipe._analysis.evaluation.results import Evaluation, MethodScores
from relpipe._api.pipeline.labels import LabelPipeline, note_if_idle
from relpipe._core import log
from relpipe._methods import MethodSpec
from relpipe._targets.metrics import METRICS
from relpipe._validation.gains import gains_of


def evaluate(pipeline: LabelPipeline) -> Evaluation:
    """Score the call's methods, and say what any flags and any table are worth to the best."""
    plan, options = pipeline.dataset.plan, pipeline.options
    backend = pipeline.backend("scores")
    for spec in pipeline.methods:
        note_if_idle(backend, spec.method, spec.options.learner)
    validated = backend.validate(options.evaluation, options.learning)
    evaluation = compare(plan.name, validated, pipeline.methods, options.evaluation)
    if options.values["by_table"]:
        spec = _best(evaluation, pipeline.methods)
        tables, free = table_losses(plan, backend.evidence, spec)
        evaluation = replace(evaluation, tables=tuple(tables), _by=spec.name, _free=tuple(free))
    if options.outputs.flag:
        spec = _best(evaluation, pipeline.methods)
        with log.working("Validating"), log.recorded([], silent=True):
            held_out = backend.held_out([spec.method], spec.options)[spec.method].held_out
        evidence = backend.evidence
        pipeline.gains = gains_of(evidence.target, plan.target.positive_name, held_out, evidence.holdout)
        pipeline.report_flag()
    return replace(evaluation, _names=plan.target.names)


def _best(evaluation: Evaluation, specs: Sequence[MethodSpec]) -> MethodSpec:
    """Return `auto` if it was scored, and otherwise the method with the best score."""
    gain = METRICS[evaluation.metric].gain

    def preference(result: MethodScores) -> tuple[bool, bool, float]:
        return result.method == "auto", result.method != "majority", gain(result.score, 0)

    best = max(evaluation.results, key=preference)
    return next(spec for spec in specs if spec.name == best.method)
