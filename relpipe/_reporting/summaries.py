"""Each result as plain tables, apart from how they are shown."""

from dataclasses import dataclass

import pandas as pd

from relpipe._evaluation.results import Evaluation
from relpipe._schema import ForeignKey, Schema

Reportable = pd.DataFrame | Schema | Evaluation

_LEVEL = 0.05


@dataclass(frozen=True)
class Section:
    frame: pd.DataFrame
    title: str = ""
    remark: str = ""
    decimals: int | None = 3  # None shows numbers in full


def main_table(result: Reportable) -> pd.DataFrame:
    """What a flat file holds."""
    if isinstance(result, pd.DataFrame):
        return result
    if isinstance(result, Evaluation):
        return pd.DataFrame(result.to_dict()["results"])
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


def sections(result: Reportable) -> list[Section]:
    """What a person reads."""
    if isinstance(result, pd.DataFrame):
        return [Section(result, decimals=3 if "method" in result.attrs else None)]
    return _of_evaluation(result) if isinstance(result, Evaluation) else _of_schema(result)


def _of_evaluation(evaluation: Evaluation) -> list[Section]:
    scores = main_table(evaluation).drop(columns="known").dropna(axis="columns", how="all")
    scores = scores.rename(
        columns={
            "macro_f1": "macro F1",
            "log_loss": "log loss",
            "roc_auc": "ROC AUC",
            "average_precision": "avg. precision",
        }
    )
    known = evaluation.results[0].known
    title = f"{evaluation.target}: {evaluation.rows:,} labeled rows, {evaluation.folds} folds, {known:g}% known"
    remark = f"The positive class is {evaluation.positive_class}." if evaluation.positive_class else ""
    comparisons = pd.DataFrame(
        {
            "method": each.method,
            "against": each.against,
            "difference": each.difference,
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
