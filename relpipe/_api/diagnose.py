"""`relpipe.diagnose`: say whether links help."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Unpack

from relpipe._analysis.diagnosis.diagnose import diagnose_dataset, recommending
from relpipe._analysis.diagnosis.results import Diagnosis
from relpipe._analysis.runs import Runs
from relpipe._api.call.docstrings import documented
from relpipe._api.pipeline.labels import LabelPipeline
from relpipe._core import log
from relpipe._core.options import DiagnosisKeywords, FilePath
from relpipe._methods import MethodSpec, problem_of


@documented
def diagnose(
    source: object,
    target: str,
    *,
    null: str = "independence",
    features: int | str | None = None,
    learner: Any = None,
    seed: int = 0,
    metric: str | None = None,
    task: str | None = None,
    schema: FilePath | None = None,
    workspace: FilePath | None = None,
    ignore: str | Sequence[str] = (),
    encoding: str | None = None,
    engine: str = "duckdb",
    threads: int | None = None,
    memory_limit: int | str | None = None,
    master: str | None = None,
    max_collect: int | str | None = None,
    **options: Unpack[DiagnosisKeywords],
) -> Diagnosis:
    """Say whether the links between rows will help to predict the target.

    Args:
        source: A folder, a file, a database URL, a dict of DataFrames, or anything else that `connect` takes.
        target: The column to predict, as "table.column". With `events`, the table to forecast for.
        learner: The classifier inside the method: a name such as "boosted", or any scikit-learn classifier.

    Returns:
        A `Diagnosis`: each path's autocorrelation, the answer of Dhurandhar and Dobra's rule, and a verdict that rests
        on the gain measured on held-out known rows.

    Examples:
        >>> import relpipe
        >>> relpipe.diagnose(relpipe.demo(), "paper.area").verdict
        'collective'
    """
    with LabelPipeline("diagnose", locals()) as pipeline:
        pipeline.ask(target)
        dataset = pipeline.dataset
        learning = pipeline.options.learning
        backend = pipeline.backend("statistics", methods=[MethodSpec("ica", "ica", learning)])
        diagnosis = diagnose_dataset(dataset, backend, Runs(backend), learning, null)
        # Only a trial of `ica` has run plain `ic`, which may then be the method to use.
        if diagnosis.verdict == "independent" and problem_of(backend.evidence).link_method == "ica":
            with log.working("Choosing a method"), log.recorded([], silent=True):
                diagnosis = recommending(diagnosis, backend.fit("auto", learning))
    return replace(diagnosis, warnings=pipeline.warnings)
