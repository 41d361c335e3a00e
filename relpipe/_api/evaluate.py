"""`relpipe.evaluate`: score methods on known rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Unpack

from relpipe._analysis.evaluation.by_table import table_losses
from relpipe._analysis.evaluation.comparison import compare
from relpipe._analysis.evaluation.results import Evaluation, MethodScores
from relpipe._api.call.docstrings import documented
from relpipe._api.pipeline import Pipeline, note_if_idle
from relpipe._api.pipeline.pairs import commands as of_pairs
from relpipe._core import log
from relpipe._core.errors import QualityError, UsageError
from relpipe._core.names import option
from relpipe._core.options import EvaluationKeywords, FilePath
from relpipe._methods import MethodSpec
from relpipe._targets.metrics import METRICS
from relpipe._validation.gains import gains_of


@documented
def evaluate(
    source: object,
    target: str,
    *,
    methods: str | Sequence[str] | None = None,
    by_table: bool = False,
    folds: int = 5,
    split: str = "auto",
    split_by: str | None = None,
    repeats: int = 1,
    known: str | float | Sequence[float] | None = None,
    test: str = "corrected",
    metric: str | None = None,
    task: str | None = None,
    coverage: float = 0.9,
    flag: int | str | None = None,
    min_accuracy: float | None = None,
    min_score: float | None = None,
    learner: Any = None,
    seed: int = 0,
    schema: FilePath | None = None,
    workspace: FilePath | None = None,
    ignore: str | Sequence[str] = (),
    encoding: str | None = None,
    engine: str = "duckdb",
    threads: int | None = None,
    memory_limit: int | str | None = None,
    master: str | None = None,
    max_collect: int | str | None = None,
    **options: Unpack[EvaluationKeywords],
) -> Evaluation:
    """Score methods side by side, and the majority baseline, on the same hidden rows.

    Each fold's labels are hidden in turn, while its rows keep their content and their links. docs/evaluating.md
    describes the splits.

    Args:
        source: A folder, a file, a database URL, a dict of DataFrames, or anything else that `connect` takes.
        target: The column to predict, as "table.column". With `events`, the table to forecast for.
        learner: The classifier inside the method: a name such as "boosted", or any scikit-learn classifier.

    Returns:
        An `Evaluation`, with each method's scores and a test of each difference in `metric`.

    Raises:
        QualityError: If none of the methods reaches `min_accuracy`, or none `min_score`.

    Examples:
        >>> import relpipe
        >>> evaluation = relpipe.evaluate(relpipe.demo(), "paper.area", methods=["ic", "ica"])
        >>> [(result.method, round(result.accuracy, 1)) for result in evaluation.results]
        [('majority', 0.4), ('ic', 0.6), ('ica', 0.9)]
    """
    if options.get("items"):
        of_lists = of_pairs.evaluate(locals())
        if min_score is not None and (failure := _gate(of_lists.results, "min_score", of_lists.metric, min_score)):
            raise QualityError(failure, of_lists)
        return of_lists
    with Pipeline("evaluate", locals()) as pipeline:
        dataset = pipeline.features(target)
        splits = pipeline.options.evaluation
        scored = METRICS[pipeline.options.learning.metric]
        if min_score is not None and min_score > 1 and not scored.is_loss:
            raise UsageError(f"{option('min_score')} cannot be reached, since no {scored.words} is above 1.")
        backend = pipeline.backend(dataset, "scores")
        for spec in pipeline.methods:
            note_if_idle(backend, spec.method, spec.options.learner)
        evaluation = compare(
            dataset.plan.name, backend.validate(splits, pipeline.options.learning), pipeline.methods, splits
        )
        if by_table:
            spec = _best(evaluation, pipeline.methods)
            tables, free = table_losses(dataset.plan, backend.evidence, spec)
            evaluation = replace(evaluation, tables=tuple(tables), _by=spec.name, _free=tuple(free))
        if flag:
            spec = _best(evaluation, pipeline.methods)
            with log.working("Validating"), log.recorded([], silent=True):
                held_out = backend.held_out([spec.method], spec.options)[spec.method].held_out
            target_type, name = backend.evidence.target, dataset.plan.target.positive_name
            pipeline.gains = gains_of(target_type, name, held_out, backend.evidence.holdout)
            pipeline.report_flag(dataset)
        # A gate on accuracy that failed before auto was scored by default must not start to pass.
        counts_auto = bool(methods) or "auto" in dataset.plan.question.default_methods
        listed = [result for result in evaluation.results if result.method != "auto" or counts_auto]
        failures = []
        if min_accuracy is not None:
            failures.append(_gate(listed, "min_accuracy", "accuracy", min_accuracy))
        if min_score is not None:
            failures.append(_gate(evaluation.results, "min_score", evaluation.metric, min_score))
    evaluation = replace(evaluation, warnings=pipeline.warnings, _names=dataset.plan.target.names)
    for failure in filter(None, failures):
        raise QualityError(failure, evaluation)
    return evaluation


def _best(evaluation: Evaluation, specs: Sequence[MethodSpec]) -> MethodSpec:
    """Return `auto` if it was scored, and otherwise the method with the best score."""
    gain = METRICS[evaluation.metric].gain

    def preference(result: MethodScores) -> tuple[bool, bool, float]:
        return result.method == "auto", result.method != "majority", gain(result.score, 0)

    best = max(evaluation.results, key=preference)
    return next(spec for spec in specs if spec.name == best.method)


def _gate(scored: Sequence[MethodScores], name: str, metric_name: str, bar: float) -> str | None:
    """Return why no method reaches the bar, or None if one does. The baseline counts only if it is alone."""
    metric = METRICS[metric_name]
    warning = None

    def score(result: MethodScores) -> float:
        return (result.accuracy or 0.0) if metric_name == "accuracy" else result.score

    for known in dict.fromkeys(result.known for result in scored):
        results = {result.method: result for result in scored if result.known == known}
        baseline = results.pop("majority")
        best = max(results.values(), key=lambda result: metric.gain(score(result), 0), default=baseline)
        if metric.gain(score(best), bar) < -1e-12:
            finding = f"the best {metric.words}, {score(best):.4f} by {best.method} with {known:g}% known"
            return f"{finding}, is {'above' if metric.is_loss else 'below'} {option(name)} {bar:g}."
        if metric.gain(bar, score(baseline)) <= 1e-12:
            warning = (
                f"{option(name)} {bar:g} shows little: the same answer to every row would pass it too, with "
                f"{metric.words} {score(baseline):.3f}. {best.method} has {score(best):.3f}."
            )
    if warning:
        log.warn(warning)
    return None
