"""What the experiments of Dhurandhar and Dobra share: their splits, and an evaluation as the cells of their tables."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from typing import Any

import numpy as np

from relpipe._analysis.diagnosis import rule
from relpipe._analysis.diagnosis.results import Level
from relpipe._analysis.evaluation.comparison import compare
from relpipe._analysis.evaluation.results import Evaluation
from relpipe._backends.memory.validation import cross_validation
from relpipe._core import log
from relpipe._core.evidence import HIDDEN, Evidence
from relpipe._core.evidence.folds import Fold
from relpipe._core.options import EvaluationOptions, SourceOptions, TaskOptions
from relpipe._features.plan import plan_features
from relpipe._graph.dataset import Dataset
from relpipe._methods import MethodSpec
from relpipe._papers.published import KNOWN
from relpipe._papers.results import MapPoint, ResultRow
from relpipe._questions.registry import kind_of_question
from relpipe._schema.catalog import Catalog
from relpipe._validation.planning.planner import EvaluationFolds, Planner

_LEVEL = 0.05


@contextmanager
def quiet_dataset(
    source: object, target: str, ignore: Sequence[str] = (), transform: str | None = None
) -> Iterator[Dataset]:
    """Open an experiment's data without logging, since nothing that is noticed in it concerns the user."""
    with log.recorded([], silent=True), closing(Catalog(source, SourceOptions(ignore=ignore))) as catalog:
        options = TaskOptions(transform=transform)
        task = kind_of_question(target, options).make_task(catalog, target, options)
        yield Dataset(plan_features(task, options), options)


def compare_on_runs(
    name: str, evidence: Evidence, specs: Sequence[MethodSpec], rows: int, known: Sequence[float], seed: int
) -> Evaluation:
    """Evaluate on generated rows. They are independent, so each run of `rows` is a fresh data set; two thirds train."""
    runs = np.arange(len(evidence.labels)).reshape(-1, rows)
    training_size = 2 * rows // 3
    is_known = evidence.labels != HIDDEN
    folds = [Fold.between(run[:training_size], run[training_size:], is_known) for run in runs]
    protocol = EvaluationOptions(known=known, test="paired")
    validation = cross_validation(evidence, Planner(protocol, seed), EvaluationFolds("kfold", folds, len(runs)))
    return compare(name, validation, specs, protocol)


def error_rows(
    setting: str,
    evaluation: Evaluation,
    specs: Sequence[MethodSpec],
    published: Mapping[str, Any] | None = None,
    **facts: str | None,
) -> Iterator[ResultRow]:
    """Yield each method's error beside the published one."""
    learners = {spec.name: spec.options.learner for spec in specs}
    p_values = {(each.method, each.known): each.p_value for each in evaluation.comparisons if each.against == "ic"}
    for result in evaluation.results:
        stated: Any = (published or {}).get(result.method.partition(":")[0])
        yield ResultRow(
            setting=setting,
            method=result.method,
            known=result.known,
            measure="error",
            published=stated[KNOWN.index(result.known)] if isinstance(stated, list) else stated,
            measured=1 - result.score,
            standard_error=result.standard_error,
            p_value=p_values.get((result.method, result.known)),
            learner=learners[result.method],
            **facts,
        )


def table_line(
    setting: str,
    levels: tuple[Level, Level],
    evaluation: Evaluation,
    specs: Sequence[MethodSpec],
    published: Mapping[str, Any],
    split: str | None,
) -> tuple[list[ResultRow], MapPoint]:
    """Return one line of Tables IV and V, and its point on the map of Figure 7."""
    direct, indirect = levels
    cell = rule.cell(direct, indirect)
    rows = [
        ResultRow(setting=setting, measure="AD", published=published["ad"], measured=direct.coefficient),
        ResultRow(setting=setting, measure="AID", published=published["aid"], measured=indirect.coefficient),
        *error_rows(setting, evaluation, specs, published, split=split),
    ]
    gains = [it for it in evaluation.comparisons if it.against == "ic" and it.method in ("mln", "rdn") and it.known]
    significant = all(it.difference > 0 and it.p_value is not None and it.p_value < _LEVEL for it in gains)
    gain = float(np.mean([each.difference for each in gains]))
    return rows, MapPoint(
        setting, direct.corrected, indirect.corrected, cell, rule.EXPECTATIONS[cell], gain, significant
    )
