"""Exporting the whole way from a source's tables to a model's predictions as one query."""

from dataclasses import replace

from relpipe._backends.sql import methods
from relpipe._backends.sql.abilities import method_obstacle
from relpipe._backends.sql.evidence import SqlEvidence
from relpipe._backends.sql.export import learners, numbers, times
from relpipe._backends.sql.export.tables import as_read, written_name
from relpipe._core import log
from relpipe._core.errors import UsageError
from relpipe._core.names import option, quoted
from relpipe._core.options import MethodOptions
from relpipe._engines import sql
from relpipe._engines.base import Engine
from relpipe._engines.sql import Sql
from relpipe._features.plan import Plan
from relpipe._learners import is_linear, learner_name
from relpipe._methods import Fitted, auto, fit_in_full, ic, ica, reweighting, supports
from relpipe._methods.numbers.intervals import WithIntervals
from relpipe._methods.numbers.scales import Rescaled
from relpipe._methods.rules_of_thumb import RepeatedClass, RepeatedNumber
from relpipe._predictions.decisions import with_accepted, with_flagged
from relpipe._predictions.inferred import InferredInEngine
from relpipe._predictions.relation import Predictions, key_column
from relpipe._schema.staging import StagedTable
from relpipe._validation.acceptance import Acceptance

_ROUNDS = 3


def check_exportable(method: str, options: MethodOptions) -> None:
    """Raise a UsageError unless the method, with these options, gives a model that one query can apply."""
    what = method_obstacle(method, options, "classes")
    if not supports(method, "export", options.learner):
        what = f"the learner {learner_name(options.learner)}" if supports(method, "export") else f"the method {method}"
    if what:
        raise UsageError(
            f"{option('sql')} cannot export {what}. Use ic or ica with logistic or svm, or ic with boosted."
        )


def check_tables_exportable(plan: Plan) -> None:
    """Raise a UsageError if the plan reads a table of records, which no warehouse has, or has a date for its target."""
    if plan.target.offsets:
        raise UsageError(f"{option('sql')} cannot export a model of dates. Save the model, and use predict.")
    for name in plan.paths.tables:
        source = plan.database.tables[name].source
        places = [source.nested_in] if source.nested_in else [(name, column) for column in source.nested]
        for table, column in places:
            raise UsageError(
                f"{option('sql')} cannot export the lists of records in {quoted(f'{table}.{column}')}. Make them a "
                f"table in the source, or leave them out with {option('ignore', f'{table}.{column}')}."
            )


def fit(tables: SqlEvidence, method: str, options: MethodOptions) -> Fitted:
    """Fit a model that one query can apply. Trees, numbers and forecasts are exported without any links."""
    plan = tables.dataset.plan
    may_use_links = plan.question.links_examples and supports("ica", plan.target.objective)
    if method == "ica" or (may_use_links and is_linear(options.learner)):
        return methods.fit(tables, method, options, methods.LINEAR)
    if method == "auto":  # it has only content to go by, and for history the learner that a stack would use
        learner = ic.learners_to_try(tables.sample.evidence, options)[0]
        options = replace(options, learner=learner, stacks=False)
    return fit_in_full(method, tables.sample.evidence.only(paths=()), options)


def scoring_query(
    fitted: Fitted, tables: SqlEvidence, rounds: int | None, acceptance: Acceptance | None, flag: str | None = None
) -> str:
    """Return one SELECT over the source's tables by their bare names. Each view on the way becomes a CTE of it."""
    dataset, home = tables.dataset, tables.dataset.plan.rows.origin
    with log.working("Exporting"):
        inferred = InferredInEngine(dataset, _inferred(_in_rounds(fitted, rounds or _ROUNDS), tables))
    predictions = Predictions.of(dataset.plan, inferred)
    predictions = with_accepted(predictions, acceptance) if acceptance else predictions
    final = (with_flagged(predictions, flag, dataset.plan.target.type.positive or 0) if flag else predictions).select()
    assert final is not None
    final = _with_zoned_keys(final, home)
    staged = [it for it in [*dataset.plan.database.tables.values(), home] if not it.is_derived]
    sources = {it.relation: as_read(it, dataset.plan) for it in staged}  # a forecast's views of the past become whole
    selects = sources | {name: it for name, it in dataset.views.selects.items() if name not in sources}
    selects |= tables.scratch.definitions()
    selects |= {it: _no_rows(it, dataset.views.engine) for it in _always_empty(tables)}
    if examples := dataset.plan.question.examples_on_any_day():
        selects[dataset.plan.target.table.relation] = examples
    # The sources' steps hold the written text as further columns, so no positional join is needed.
    renamed = {sql.name("written", column): sql.name("typed", written_name(column)) for column in home.written}
    renamed[home.with_written] = sql.text("{table} as typed", table=home.relation)
    step_names: dict[Sql, Sql] = {}

    def as_step(piece: Sql) -> Sql | None:
        if piece in renamed:
            return sql.substituted(renamed[piece], lambda part: as_step(part) if part in selects else None)
        if piece in selects and piece not in step_names:
            step_names[piece] = sql.name(f"relpipe_{list(selects).index(piece) + 1}_{_title(piece)}")
        return step_names.get(piece)

    # Each relation reads only earlier ones, so going backwards finds all that the result needs.
    last, steps = sql.substituted(final, as_step), list[Sql]()
    for relation, select in reversed(selects.items()):
        if relation in step_names:
            body = select if relation in sources else sql.substituted(select, as_step)
            steps.append(sql.text("{name} as (\n{body}\n)", name=step_names[relation], body=Sql(body.strip())))
    query = sql.text("with {steps}\n{last}", steps=sql.joined(",\n", reversed(steps)), last=last)
    return dataset.views.engine.in_own_dialect(query).strip() + "\n"


def _with_zoned_keys(predictions: Sql, home: StagedTable) -> Sql:
    """Give a key of the predictions back its type TIMESTAMPTZ, so that it joins to the warehouse's table."""
    keys = [
        key_column(number) for number, name in enumerate(home.primary_key) if home.profiles[name].type == times.ZONED
    ]
    return sql.substituted(predictions, lambda piece: times.with_zone(piece) if piece in keys else None)


def _always_empty(tables: SqlEvidence) -> list[Sql]:
    """Return the views that no data can fill. Spark would copy all that lies behind them into its plan at each use."""
    plan, views = tables.dataset.plan, tables.dataset.views
    summarized = [it for it in plan.attributes if it.is_summarized]
    empty = [] if any(it.many for it in summarized) else [views["_many"]]
    if plan.target.table.is_derived:  # the query makes only the examples to predict
        empty += [views["known"], tables.known]
    return empty


def _no_rows(relation: Sql, engine: Engine) -> Sql:
    blanks = (
        sql.aliased(sql.text("cast(null as {kind})", kind=Sql(kind)), name)
        for name, kind in engine.columns(relation).items()
    )
    return sql.text("select {them} where false", them=sql.commas(blanks))


def _inferred(fitted: Fitted, tables: SqlEvidence) -> Sql:
    """Return a SELECT of the position of each row to predict, and of what a method infers for it."""
    if methods.runs(fitted):
        return methods.infer(fitted, tables, early=False)
    match fitted:
        case auto.Chosen():
            return _inferred(fitted.fitted, tables)
        case reweighting.Reweighted():
            return methods.reweighted(fitted, _inferred(fitted.fitted, tables))
        case RepeatedNumber() | RepeatedClass():
            return learners.repeated(fitted, tables)
        case Rescaled():
            return numbers.restored(fitted, _inferred(fitted.fitted, tables))
        case WithIntervals():
            return numbers.with_intervals(fitted, _inferred(fitted.fitted, tables), tables)
    return learners.predicted(fitted.model, tables)  # type: ignore[attr-defined]


def _title(relation: Sql) -> str:
    """Return the letters of a relation's own name, to make its step easy to find."""
    return "".join(each for each in relation.partition('"."')[2] if each.isalpha() or each == "_").strip("_")


def _in_rounds(fitted: Fitted, rounds: int) -> Fitted:
    """Give `ica` a fixed number of rounds, since a query cannot stop once its labels are stable."""
    if isinstance(fitted.core, ica.Iterative):
        return fitted.with_core(replace(fitted.core, sweeps=rounds))
    return fitted
