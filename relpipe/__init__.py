"""Fill in or forecast a column of a relational database, and learn whether the links between rows help."""

import importlib as _importlib
import typing as _typing

from relpipe._core.errors import DataError, QualityError, RelpipeError, UsageError

if _typing.TYPE_CHECKING:
    from relpipe._analysis.diagnosis.results import Diagnosis
    from relpipe._analysis.evaluation.results import Evaluation
    from relpipe._api.audit import audit
    from relpipe._api.classify import classify
    from relpipe._api.connect import connect
    from relpipe._api.demo import demo
    from relpipe._api.diagnose import diagnose
    from relpipe._api.estimator import RelationalClassifier, RelationalRegressor
    from relpipe._api.evaluate import evaluate
    from relpipe._api.fit import fit
    from relpipe._api.forecast import forecast
    from relpipe._api.predict import predict
    from relpipe._api.query import query
    from relpipe._api.recommend import recommend
    from relpipe._api.regress import regress
    from relpipe._api.report import report
    from relpipe._api.reproduce import reproduce
    from relpipe._api.schema import schema
    from relpipe._api.score import score
    from relpipe._api.select import select
    from relpipe._api.synthetic import synthetic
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
    "RelationalRegressor",
    "RelpipeError",
    "Report",
    "Reproduction",
    "Schema",
    "UsageError",
    "audit",
    "classify",
    "connect",
    "demo",
    "diagnose",
    "evaluate",
    "fit",
    "forecast",
    "predict",
    "query",
    "recommend",
    "regress",
    "report",
    "reproduce",
    "schema",
    "score",
    "select",
    "synthetic",
]

# Names are imported on first use, so that `relpipe --help` loads no heavy package. A function is in `_api.<name>`.
_CLASS_MODULES = {
    "Database": "_schema.catalog",
    "Diagnosis": "_analysis.diagnosis.results",
    "Evaluation": "_analysis.evaluation.results",
    "MRMR": "_learners.selection.estimator",
    "Model": "_persistence.model",
    "RelationalClassifier": "_api.estimator",
    "RelationalRegressor": "_api.estimator",
    "Report": "_reporting.report.results",
    "Reproduction": "_papers.results",
    "Schema": "_core.schema",
}

if not _typing.TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'relpipe' has no attribute {name!r}")
        return getattr(_importlib.import_module(f"relpipe.{_CLASS_MODULES.get(name, f'_api.{name}')}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
