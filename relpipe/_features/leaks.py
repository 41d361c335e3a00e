"""Warning of columns that give the target away."""

from relpipe._core import log
from relpipe._core.names import quoted
from relpipe._engines.namespace import Namespace
from relpipe._features.plan import Plan

_LEAK_SAMPLE = 2000
_LEAK_CELLS = 400_000
_LEAK_SHARE = 0.06  # of the disagreements that chance would give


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
        name = ".".join(filter(None, [attribute.path.table, attribute.column]))
        if telling and name not in reported:
            reported.add(name)
            log.warn(
                f"{quoted(name)} predicts the target almost perfectly. If it is only known once the target is, "
                f"leave it out with --ignore {name if name.replace('.', '').isidentifier() else quoted(name)}"
            )
