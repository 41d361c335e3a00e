"""Fill in a partly known column of a relational database, and learn whether the links between rows help."""

import importlib as _importlib
import typing as _typing

from relpipe._core.errors import DataError, QualityError, RelpipeError, UsageError

if _typing.TYPE_CHECKING:
    from relpipe._analysis.diagnosis.results import Diagnosis
    from relpipe._analysis.evaluation.results import Evaluation
    from relpipe._api.estimator import RelationalClassifier
    from relpipe._api.evaluating import evaluate
    from relpipe._api.judging import diagnose, select
    from relpipe._api.learning import classify, fit, predict
    from relpipe._api.looking import connect, demo, query, schema
    from relpipe._api.papers import reproduce, synthetic
    from relpipe._api.reporting import report
    from relpipe._core.schema import Schema
    from relpipe._learners.selection.estimator import MRMR
    from relpipe._papers.results import Reproduction
    from relpipe._persistence.model import Model
    from relpipe._reporting.report.results import Report
    from relpipe._schema.catalog import Database

__all__ = [
    "MRMR",
    "DataError",
    "Database",
    "Diagnosis",
    "Evaluation",
    "Model",
    "QualityError",
    "RelationalClassifier",
    "RelpipeError",
    "Report",
    "Reproduction",
    "Schema",
    "UsageError",
    "classify",
    "connect",
    "demo",
    "diagnose",
    "evaluate",
    "fit",
    "predict",
    "query",
    "report",
    "reproduce",
    "schema",
    "select",
    "synthetic",
]

# Imported on first use, so that `relpipe --help` loads no heavy package.
_HOMES = {
    "_api.learning": ("classify", "fit", "predict"),
    "_api.evaluating": ("evaluate",),
    "_api.estimator": ("RelationalClassifier",),
    "_api.reporting": ("report",),
    "_persistence.model": ("Model",),
    "_reporting.report.results": ("Report",),
    "_api.looking": ("connect", "demo", "query", "schema"),
    "_api.judging": ("diagnose", "select"),
    "_api.papers": ("reproduce", "synthetic"),
    "_analysis.diagnosis.results": ("Diagnosis",),
    "_papers.results": ("Reproduction",),
    "_learners.selection.estimator": ("MRMR",),
    "_analysis.evaluation.results": ("Evaluation",),
    "_core.schema": ("Schema",),
    "_schema.catalog": ("Database",),
}

if not _typing.TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for module, names in _HOMES.items():
            if name in names:
                return getattr(_importlib.import_module(f"relpipe.{module}"), name)
        raise AttributeError(f"module 'relpipe' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
