"""`relpipe.audit`: find the known labels that are likely wrong."""

from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np
import pandas as pd

from relpipe._analysis.audit import Explain, audit_table, out_of_fold
from relpipe._api.docstrings import documented
from relpipe._api.pipeline import Pipeline
from relpipe._api.pipeline.outputs import Outputs
from relpipe._backends.base import Predictions
from relpipe._backends.memory.backend import MemoryBackend
from relpipe._core import log
from relpipe._core.evidence import Evidence, Floats
from relpipe._core.names import counted
from relpipe._core.options import FilePath, LearningKeywords
from relpipe._graph.dataset import Dataset

_LEAST_LEAD, _RARE_OTHERS = 0.03, 0.9  # where one class has that share, no model leads by much


@documented
def audit(
    source: object,
    target: str,
    *,
    method: str = "auto",
    learner: Any = None,
    seed: int = 0,
    metric: str | None = None,
    task: str | None = None,
    coverage: float = 0.9,
    explain: bool = False,
    top: int | None = None,
    output: FilePath | None = None,
    into: str | None = None,
    replace: bool = False,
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
) -> pd.DataFrame:
    """Predict each known row with its own label hidden, and list the rows whose labels are most suspect first.

    No prediction has seen its row's label, so they can also serve as a feature of another model.

    Args:
        source: A folder, a file, a database URL, a dict of DataFrames, or anything else that `connect` takes.
        target: The column to check, as "table.column".
        method: One of the methods of docs/methods.md. "auto" picks one by validation.
        learner: The classifier inside the method: a name such as "boosted", or any scikit-learn classifier.

    Returns:
        One row for each row that has a label: its key, `label`, `prediction`, `probability` and `label_probability`
        or, for numbers, `low` and `high`; and with `explain`, the `reasons` for the prediction. With `output`, the
        rows are written and the result has only its columns.

    Examples:
        >>> import relpipe
        >>> suspects = relpipe.audit(relpipe.demo(), "paper.area", method="ica")
        >>> list(suspects.columns)
        ['paper_id', 'label', 'prediction', 'probability', 'label_probability']
    """
    with Pipeline("audit", locals()) as pipeline:
        outputs = Outputs(pipeline.catalog, pipeline.options.outputs)
        dataset = pipeline.features(target)
        outputs.check_table(dataset.plan.database.tables if options.get("rules") else dataset.plan.paths.tables)
        outputs.check_columns(dataset, ["label", "label_probability"], top or 1)
        keys, explainer = dataset.known_keys(), _explainer(dataset) if explain else None
        backend = pipeline.backend(dataset, "audit")
        assert isinstance(backend, MemoryBackend), "an audit is always given this backend"
        evidence = backend.evidence
        predictions, reasons = out_of_fold(evidence, backend.planner, method, pipeline.options.learning, explainer)
        log.lead_with(_finding(evidence, predictions))
        table = audit_table(keys, evidence, predictions, reasons, top)
        table.attrs.update(method=method, model=[], warnings=list(pipeline.warnings))
        return outputs.write(Predictions(table, len(table)), dataset)


def _explainer(dataset: Dataset) -> Explain:
    from relpipe._analysis.reasons import Wording, reasons  # it loads every method

    wording = Wording.of(dataset.plan)
    return lambda fitted, evidence, inferred, wanted: reasons(fitted, evidence, inferred, wording, wanted)


def _finding(evidence: Evidence, predictions: Floats) -> str:
    truth = evidence.truth[evidence.known]
    start = f"Predicted {counted(len(truth), 'known row')}, each with its label hidden"
    if evidence.values is not None:
        outside = np.count_nonzero((truth < predictions[:, 1]) | (truth > predictions[:, 2]))
        return f"{start}: {outside:,} lie outside their intervals, the farthest first."
    differing = predictions.argmax(axis=1) != truth
    sure = np.count_nonzero(differing & (predictions.max(axis=1) >= 0.9))
    if 1 - differing.mean() < evidence.prior.max() + _LEAST_LEAD and evidence.prior.max() < _RARE_OTHERS:
        log.warn("The predictions are hardly better than always the commonest class, so the order says little.")
    return (
        f"{start}: {differing.sum():,} get another class, {sure:,} with a probability of 0.9 or more. "
        "The most suspect come first."
    )
