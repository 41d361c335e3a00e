"""`relpipe.report`: gather all findings on one page."""

from collections.abc import Sequence
from typing import Any, Unpack

from relpipe._api.call.docstrings import documented
from relpipe._api.pipeline import pipeline_for
from relpipe._core.options import FilePath, FitKeywords
from relpipe._reporting.destination import Destination
from relpipe._reporting.report.results import Report


@documented
def report(
    source: object,
    target: str,
    *,
    output: FilePath | None = None,
    method: str = "auto",
    methods: str | Sequence[str] = ("ic", "drn", "ica"),
    learner: Any = None,
    seed: int = 0,
    metric: str | None = None,
    task: str | None = None,
    coverage: float = 0.9,
    flag: int | str | None = None,
    schema: FilePath | None = None,
    workspace: FilePath | None = None,
    ignore: str | Sequence[str] = (),
    encoding: str | None = None,
    engine: str = "duckdb",
    threads: int | None = None,
    memory_limit: int | str | None = None,
    master: str | None = None,
    max_collect: int | str | None = None,
    **options: Unpack[FitKeywords],
) -> Report:
    """Diagnose, evaluate and classify, and lay the findings out as one HTML page that needs no network.

    Args:
        source: A folder, a file, a database URL, a dict of DataFrames, or anything else that `connect` takes.
        target: The column to predict, as "table.column". With `events`, the table to forecast for.
        method: The method that makes the predictions, and that is compared with `methods`.
        learner: The classifier inside the method: a name such as "boosted", or any scikit-learn classifier.

    Returns:
        A `Report`, with the findings as fields and the page as `html`.

    Examples:
        >>> import relpipe
        >>> report = relpipe.report(relpipe.demo(), "paper.area", method="drn", methods="ic", output="report.html")
        >>> report.diagnosis.verdict
        'collective'
    """
    with pipeline_for("report", locals()) as pipeline:
        path = pipeline.writable(output)
        pipeline.ask(target)
        findings = pipeline.report()
    if path:
        Destination(path, "html").write(findings.html)
    return findings
