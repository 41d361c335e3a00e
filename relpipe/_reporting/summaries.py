"""Each result as plain tables, apart from how they are shown."""

from dataclasses import fields
from typing import Any

import pandas as pd

from relpipe._analysis.diagnosis.results import Diagnosis, PathStatistics
from relpipe._analysis.evaluation.results import Evaluation
from relpipe._core.names import counted, listed
from relpipe._core.schema import ForeignKey, Schema
from relpipe._papers.results import Reproduction
from relpipe._persistence.model import Model
from relpipe._reporting import findings
from relpipe._reporting.report.results import Report
from relpipe._reporting.sections import Section

Reportable = pd.DataFrame | Schema | Evaluation | Diagnosis | Reproduction | Model | Report

_LEVEL = 0.05


def main_table(result: Reportable) -> pd.DataFrame:
    """What a flat file holds."""
    if isinstance(result, pd.DataFrame):
        return result
    if isinstance(result, Model):
        return pd.DataFrame([result.to_dict()])
    if isinstance(result, Report):
        return main_table(result.evaluation)
    if isinstance(result, Evaluation):
        return pd.DataFrame(result.to_dict()["results"])
    if isinstance(result, Reproduction):
        return pd.DataFrame(result.rows)
    if isinstance(result, Diagnosis):
        return pd.DataFrame(result.paths, columns=[each.name for each in fields(PathStatistics)]).drop(columns="table")
    references = {(key.table, column): key for key in result.foreign_keys for column in key.columns}
    rows = [
        {
            "table": table.name,
            "rows": table.rows,
            "column": column.name,
            "kind": column.kind,
            "primary_key": column.name in table.primary_key,
            "references": getattr(references.get((table.name, column.name)), "references", None),
            "origin": column.origin,
            "reason": column.reason,
        }
        for table in result.tables
        for column in table.columns
    ]
    return pd.DataFrame(rows)


def document(result: Reportable) -> Any:
    """What a JSON file holds."""
    if not isinstance(result, pd.DataFrame):
        return result.to_dict()
    return (
        {"features": result.to_dict("records"), **result.attrs}
        if "links" in result.attrs
        else result.to_dict("records")
    )


def sections(result: Reportable) -> list[Section]:
    """What a person reads."""
    if isinstance(result, Model):
        return [_of_model(result)]
    if isinstance(result, Report):
        return sections(result.diagnosis) + sections(result.evaluation)
    if isinstance(result, Diagnosis):
        return findings.of_diagnosis(result)
    if isinstance(result, Reproduction):
        return findings.of_reproduction(result)
    if isinstance(result, pd.DataFrame) and "links" in result.attrs:
        links = [Section(pd.DataFrame(result.attrs["links"]), "Paths and aggregates", decimals=4)]
        return [Section(result, decimals=4), *(links if result.attrs["links"] else [])]
    if isinstance(result, pd.DataFrame):
        return [Section(result, decimals=3 if "method" in result.attrs else None)]
    return _of_evaluation(result) if isinstance(result, Evaluation) else _of_schema(result)


def _of_model(model: Model) -> Section:
    facts = {
        "method": model.method + (f", which chose {model.chosen}" if model.chosen else ""),
        "learner": model.learner,
        "classes": listed(model.classes, 12),
        "known rows": f"{model.known:,}",
        "features": f"{model.features:,}",
        "paths": listed(model.paths, 12),
    }
    return Section(pd.DataFrame([it for it in facts.items() if it[1]], columns=["model of", model.target]))


def _of_evaluation(evaluation: Evaluation) -> list[Section]:
    unshown = [] if evaluation.own_graph else ["known"]
    scores = main_table(evaluation).drop(columns=unshown).dropna(axis="columns", how="all")
    if "standard_error" in scores:
        scores.insert(list(scores).index("accuracy") + 1, "±", scores.pop("standard_error"))
    if evaluation.own_graph:
        scores["known"] = scores["known"].map("{:g}%".format)
    scores = scores.rename(
        columns={
            "macro_f1": "macro F1",
            "log_loss": "log loss",
            "roc_auc": "ROC AUC",
            "average_precision": "avg. precision",
        }
    )
    known = "test rows as their own graph" if evaluation.own_graph else f"{evaluation.results[0].known:g}% known"
    splits = counted(evaluation.folds, "fold" if evaluation.split == "kfold" else f"{evaluation.split} split")
    repeats = f" {evaluation.repeats} times" * (evaluation.repeats > 1)
    title = f"{evaluation.target}: {evaluation.rows:,} labeled rows, {splits}{repeats}, {known}"
    remark = f"The positive class is {evaluation.positive_class}." if evaluation.positive_class else ""
    comparisons = pd.DataFrame(
        {
            "method": each.method,
            "against": each.against,
            **({"known": f"{each.known:g}%"} if evaluation.own_graph else {}),
            "difference": round(each.difference, 3),
            "95% interval": "" if each.low is None else f"{each.low:z.3f} to {each.high:z.3f}",
            "p-value": each.p_value,
            "": "" if each.p_value is None or each.p_value >= _LEVEL else "better" if each.difference > 0 else "worse",
        }
        for each in evaluation.comparisons
    )
    return [
        Section(scores, title, remark),
        *([Section(comparisons, "Differences in accuracy")] if len(comparisons) else []),
    ]


def _of_schema(schema: Schema) -> list[Section]:
    result = [
        Section(
            pd.DataFrame({"column": each.name, "kind": each.kind, "reason": each.reason} for each in table.columns),
            f"{table.name}: {table.rows:,} rows",
            f"Primary key: {', '.join(table.primary_key)} ({table.key_reason})."
            if table.primary_key
            else "No primary key.",
        )
        for table in schema.tables
    ]

    def describe(key: ForeignKey) -> dict[str, object]:
        return {
            "from": f"{key.table}.{'+'.join(key.columns)}",
            "to": f"{key.references}.{'+'.join(key.referenced_columns)}",
            "reason": key.reason,
        }

    if schema.foreign_keys:
        result.append(
            Section(
                pd.DataFrame(describe(key) | {"dangling": key.dangling} for key in schema.foreign_keys), "Foreign keys"
            )
        )
    if schema.candidates:
        remark = "To follow one, run `relpipe schema SOURCE -o relpipe.toml` and uncomment it there."
        result.append(Section(pd.DataFrame(map(describe, schema.candidates)), "Doubtful keys, not followed", remark))
    return result
