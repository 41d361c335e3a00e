"""`relpipe.evaluate`: score methods on known rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Unpack

from relpipe._analysis.evaluation.results import Evaluation, MethodScores
from relpipe._api.call.docstrings import documented
from relpipe._api.pipeline import pipeline_for
from relpipe._core import log
from relpipe._core.errors import QualityError, UsageError
from relpipe._core.names import option
from relpipe._core.options import EvaluationKeywords, FilePath
from relpipe._targets.metrics import METRICS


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
    with pipeline_for("evaluate", locals()) as pipeline:
        pipeline.ask(target)
        scored = METRICS[pipeline.metric]
        if min_score is not None and min_score > 1 and not scored.is_loss:
            raise UsageError(f"{option('min_score')} cannot be reached, since no {scored.words} is above 1.")
        evaluation = pipeline.evaluate()
        # A gate on accuracy that failed before auto was scored by default must not start to pass.
        counts_auto = bool(methods) or "auto" in pipeline.default_methods
        listed = [result for result in evaluation.results if result.method != "auto" or counts_auto]
        failures = []
        if min_accuracy is not None:
            failures.append(_gate(listed, "min_accuracy", "accuracy", min_accuracy))
        if min_score is not None:
            failures.append(_gate(evaluation.results, "min_score", evaluation.metric, min_score))
    evaluation = replace(evaluation, warnings=pipeline.warnings)
    for failure in filter(None, failures):
        raise QualityError(failure, evaluation)
    return evaluation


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
