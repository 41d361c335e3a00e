"""Finding what gives the target away in known rows: a column that equals it, or events from a row's future."""

from relpipe._core import log
from relpipe._core.differences import shares_differ
from relpipe._core.names import option, quoted
from relpipe._engines import sql
from relpipe._engines.namespace import Namespace
from relpipe._features.plan import Plan

_LEAK_SAMPLE = 2000
_LEAK_CELLS = 400_000
_LEAK_SHARE = 0.06  # of the disagreements that chance would give
_RARER, _LEAST_DIFFERENCE = 0.7, 0.15  # of later events, in the rows to predict


def warn_of_leaks(views: Namespace, plan: Plan) -> None:
    """Warn of each column that all but equals the target. Such a column is often filled in along with the target."""
    if plan.target.given:
        return
    select = views.step("statistics/leaks", most=min(_LEAK_SAMPLE, _LEAK_CELLS // max(len(plan.attributes), 1)))
    reported = set()
    for number, coverage, expected, differing in views.engine.rows(select):
        attribute = plan.attributes[number]
        # Along a number, the classes must change places somewhere.
        unavoidable = len(plan.target.classes) - 1 if attribute.form != "category" else 0
        telling = coverage >= 0.7 and expected >= 8 + unavoidable and differing - unavoidable <= _LEAK_SHARE * expected
        name = ".".join(filter(None, [plan.database.tables[attribute.path.table].name_in_source, attribute.column]))
        is_made_here = plan.target.table.is_derived and not attribute.path.hops  # from earlier outcomes
        if telling and not is_made_here and name not in reported:
            reported.add(name)
            log.warn(
                f"{quoted(name)} predicts the target almost perfectly. If it is only known once the target is, "
                f"leave it out with --ignore {name if name.replace('.', '').isidentifier() else quoted(name)}"
            )


def time_that_leaks(views: Namespace, plan: Plan) -> str | None:
    """Return a date column after which known rows have events that the rows to predict do not have yet, and warn.

    No split can imitate that, since the features of every known row would hold its future.
    """
    dates = {at: it for at, it in enumerate(plan.attributes) if it.form == "date"}
    own, row = {at: it for at, it in dates.items() if not it.path.hops}, sql.name(plan.rows.id_column)
    if plan.timing.columns or plan.target.given or not own or not any(it.many for it in dates.values()):
        return None
    select = 'select {row} as "row", {at} as attribute, {day} as day from {rows}'
    days = sql.union([sql.text(select, row=row, at=at, day=it.number, rows=views["_rows"]) for at, it in own.items()])
    found = views.engine.rows(views.step("task/later_events", days=days))
    shares = {(date, events, is_asked): (int(later) / rows, rows) for date, events, is_asked, rows, later in found}
    leaks = []
    for (date, events, is_asked), (asked, rows) in shares.items():
        known, known_rows = shares.get((date, events, False), (0.0, 1))
        rarer = is_asked and asked <= min(_RARER * known, known - _LEAST_DIFFERENCE)
        if rarer and shares_differ(asked, rows, known, known_rows, len(shares)):
            leaks.append((asked - known, str(own[date].column), dates[events].path.table, known, asked))
    if not leaks:
        return None
    _, column, table, known, asked = min(leaks)
    log.warn(
        f"{known:.0%} of the known rows have rows of {quoted(table)} that are later than their {quoted(column)}, but "
        f"{asked:.0%} of the rows to predict do. So that no row learns from its future, this runs as with "
        f"{option('time', column)}. If that is mistaken, {option('split', 'kfold')} turns it off."
    )
    return column
