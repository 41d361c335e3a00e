"""`relpipe.audit`: find the known labels that are likely wrong."""

from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np
import pandas as pd

from relpipe._analysis.audit import Explain, out_of_fold
from relpipe._api.call.docstrings import documented
from relpipe._api.pipeline.labels import LabelPipeline
from relpipe._api.pipeline.outputs import Outputs
from relpipe._backends.memory.backend import MemoryBackend
from relpipe._core import log
from relpipe._core.names import counted
from relpipe._core.options import FilePath, LearningKeywords
from relpipe._graph.dataset import Dataset
from relpipe._predictions.inferred import Inferred, InferredInMemory, nothing_inferred
from relpipe._predictions.relation import Predictions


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
    with LabelPipeline("audit", locals()) as pipeline:
        outputs = Outputs(pipeline.catalog, pipeline.options.outputs)
        pipeline.ask(target)
        dataset = pipeline.dataset
        outputs.check_table(pipeline.tables_read)
        outputs.check_columns(_audit_table(dataset, nothing_inferred(dataset), top, explain))
        keys = dataset.known_keys()
        explainer = _explainer(dataset) if explain else None
        backend = pipeline.backend("audit")
        assert isinstance(backend, MemoryBackend), "an audit is always given this backend"
        evidence = backend.evidence
        truth = evidence.truth[evidence.known]
        predictions, reasons = out_of_fold(evidence, backend.planner, method, pipeline.options.learning, explainer)
        finding = dataset.plan.target.audit_finding(truth, predictions)
        log.lead_with(f"Predicted {counted(len(truth), 'known row')}, each with its label hidden: {finding}")

        order = np.argsort(evidence.target.plausibility(truth, predictions), kind="stable")  # the most suspect first
        reasons = None if reasons is None else [reasons[row] for row in order]
        rows = evidence.known[order]
        labels = backend.for_output(truth[order, None], rows)[:, 0]
        inferred = InferredInMemory(
            keys.iloc[order], backend.for_output(predictions[order], rows), reasons, truth=labels
        )
        table = _audit_table(dataset, inferred, top, explain)
        facts = pipeline.facts() | {"warnings": list(pipeline.warnings)}
        return outputs.write(table, dataset.views.engine, pipeline.keys_of(table), facts)


def _audit_table(dataset: Dataset, inferred: Inferred, top: int | None, explain: bool) -> Predictions:
    return Predictions.of(dataset.plan, inferred, top=top or 1, reasons=explain, truth=True)


def _explainer(dataset: Dataset) -> Explain:
    from relpipe._analysis.reasons import Wording, reasons  # it loads every method

    wording = Wording.of(dataset.plan)
    return lambda fitted, evidence, inferred, wanted: reasons(fitted, evidence, inferred, wording, wanted)
