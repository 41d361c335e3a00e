"""`relpipe.evaluate`: score methods on known rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Unpack

from relpipe._analysis.evaluation.comparison import compare
from relpipe._analysis.evaluation.results import Evaluation
from relpipe._api.docstrings import documented
from relpipe._api.pipeline import Pipeline, note_if_idle
from relpipe._core.errors import QualityError
from relpipe._core.names import option
from relpipe._core.options import FilePath, LearningKeywords


@documented
def evaluate(
    source: object,
    target: str,
    *,
    methods: str | Sequence[str] = ("ic", "drn", "ica"),
    folds: int = 5,
    split: str = "kfold",
    split_by: str | None = None,
    repeats: int = 1,
    known: str | float | Sequence[float] | None = None,
    test: str = "corrected",
    min_accuracy: float | None = None,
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
    **options: Unpack[LearningKeywords],
) -> Evaluation:
    """Score methods side by side, and the majority baseline, on the same hidden rows.

    Each fold's labels are hidden in turn, while its rows keep their content and their links. docs/evaluating.md
    describes the splits.

    Args:
        source: A folder, a file, a database URL, a dict of DataFrames, or anything else that `connect` takes.
        target: The column to predict, as "table.column".
        learner: The classifier inside the method: a name such as "boosted", or any scikit-learn classifier.

    Returns:
        An `Evaluation`, with each method's scores and a test of each difference in accuracy.

    Raises:
        QualityError: If none of the methods reaches `min_accuracy`.

    Examples:
        >>> import relpipe
        >>> evaluation = relpipe.evaluate(relpipe.demo(), "paper.area", methods=["ic", "ica"])
        >>> [(result.method, round(result.accuracy, 1)) for result in evaluation.results]
        [('majority', 0.4), ('ic', 0.6), ('ica', 0.9)]
    """
    with Pipeline("evaluate", locals()) as pipeline:
        dataset, splits = pipeline.features(target), pipeline.options.evaluation
        backend = pipeline.backend(dataset, "scores")
        for spec in pipeline.methods:
            note_if_idle(backend, spec.method, spec.options.learner)
        evaluation = compare(dataset.plan.name, backend.validate(splits, seed), pipeline.methods, splits)
    evaluation = replace(evaluation, warnings=pipeline.warnings)
    if min_accuracy is not None:
        _check_quality(evaluation, min_accuracy)
    return evaluation


def _check_quality(evaluation: Evaluation, least: float) -> None:
    """Raise a QualityError unless a method reaches `least`. The baseline counts only if it is alone."""
    results = [result for result in evaluation.results if result.method != "majority"] or evaluation.results
    for known in dict.fromkeys(result.known for result in results):
        best = max((result for result in results if result.known == known), key=lambda result: result.accuracy)
        if best.accuracy < least - 1e-12:
            found = f"the best accuracy, {best.accuracy:.4f} by {best.method} with {known:g}% known"
            raise QualityError(f"{found}, is below {option('min_accuracy')} {least:g}.", evaluation)
