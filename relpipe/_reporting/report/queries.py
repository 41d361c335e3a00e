"""The SQL behind the report's numbers, over the documented views, so that a reader can run it."""

from collections.abc import Sequence

from relpipe._analysis.diagnosis.results import Diagnosis
from relpipe._analysis.weak_segments import Segment
from relpipe._core.names import distinct_names, match_name
from relpipe._engines import sql
from relpipe._engines.sql import Sql
from relpipe._graph.dataset import Dataset
from relpipe._predictions.views import HELD_OUT

MOST_TABLES, MOST_FEATURES = 4, 12


def queries(dataset: Dataset, diagnosis: Diagnosis, segments: Sequence[Segment]) -> dict[str, str]:
    """Return the queries of a report, by what each gives."""
    tables = (
        sql.text("select {name} as name, count(*) as n from {it}", name=name, it=sql.table(name))
        for name, table in dataset.plan.database.tables.items()
        if not table.is_derived
    )
    found: dict[str, Sql] = {
        "classes": sql.step("report/classes", target=sql.name(dataset.plan.target.column)),
        "tables": sql.joined("\nunion all\n", tables),
        "paths": sql.step("report/paths"),
        "modes": sql.step("report/modes", target=sql.name(dataset.plan.target.column)),
        "features": sql.step("report/features", most=MOST_FEATURES),
        "inputs": sql.step("report/inputs"),
    }
    if dataset.plan.target.type.is_continuous:
        found = {name: it for name, it in found.items() if name not in ("classes", "modes")}
        found["known"] = sql.text("select count(*) as n, min(label), avg(label), max(label) from known")
    if cutoff := dataset.plan.question.cutoff_column:
        found["cutoffs"] = sql.step(
            "report/cutoffs",
            as_of=sql.name(cutoff),
            label=sql.name(dataset.plan.target.column),
        )
    for path in diagnosis.paths:
        found[f"path {path.name}"] = sql.step("report/path_cells", path=path.name)
    for attribute in diagnosis.attributes[:MOST_TABLES]:
        found[f"attribute {attribute.name}"] = _of_attribute(dataset, attribute.name)
    found |= {name_of_query(segment): _of_segment(dataset, segment) for segment in segments}
    return {name: text.strip() for name, text in found.items()}


def name_of_query(segment: Segment) -> str:
    """Return the name under which a report has the query of a weak segment."""
    return f"weak where {segment.words}"


def _of_segment(dataset: Dataset, segment: Segment) -> Sql:
    target, key = dataset.plan.target, dataset.plan.rows.key_names
    names = distinct_names([*key, "weight", "label", "prediction"])[len(key) :]
    weight, label, prediction = (sql.name("held_out", name) for name in names)
    name, score = "accuracy", sql.text("cast({label} = {it} as integer)", label=label, it=prediction)
    if target.type.is_continuous:
        name, score = (
            "mae",
            sql.text("abs({it} - {label})", it=target.as_number(prediction), label=target.as_number(label)),
        )
    is_shadowed = match_name(HELD_OUT, [*dataset.plan.database.tables, *dataset.plan.database.passed_over])
    return sql.step(
        "report/segment",
        condition=segment.condition,
        weight=weight,
        score=score,
        name=sql.name(name),
        held_out=dataset.views[HELD_OUT] if is_shadowed else sql.name(HELD_OUT),
        key=sql.commas(map(sql.name, key)),
    )


def _of_attribute(dataset: Dataset, name: str) -> Sql:
    """Return the query for one feature's table, or for the tables of each of a category's values."""
    select = dataset.views.step("report/features_of", name=name)
    features = [feature for (feature,) in dataset.views.engine.rows(select)]
    listed = sql.commas(map(sql.literal, [name] if name in features else features)) or sql.NULL
    return sql.step("report/feature_cells", features=listed)
