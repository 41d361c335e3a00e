"""The names of the columns that come from a row's series, and what methods and reasons are told of them."""

import re
from collections.abc import Callable, Sequence

from relpipe._core.durations import Duration
from relpipe._core.names import counted, plural, quoted
from relpipe._core.options import SeriesFeatures
from relpipe._questions.forecast.plans.terms import PlanFeature
from relpipe._questions.forecast.series import rules
from relpipe._questions.forecast.terms import Terms

STEP = "step"
SMOOTHED = "smoothed forecast"
LEVEL = "smoothed level"
TREND = "effect of the trend"
SEASON = "effect of the season"
PLANS = "effect of the plans"
SPREAD = "usual error"
ZEROS = "share of zeros lately"

_UNITS = {"h": "hour", "d": "day", "w": "week", "mo": "month", "y": "year"}
_ADJECTIVES = {"sum": "total", "avg": "average", "min": "lowest", "max": "highest"}


def columns_of(terms: Terms) -> list[str]:
    """Return the columns that a question's series and plans give its examples."""
    planned = [plan.name_of(feature) for plan in terms.plans for feature in plan.features]
    if not terms.smoothing:
        return planned
    of_rules = [rule.column for rule in _rules_of_series(terms)]
    if terms.smoothing.has_classes:
        return [SMOOTHED, *of_rules, *planned]
    return [SMOOTHED, LEVEL, *_effects(terms), SPREAD, ZEROS, *of_rules, *planned]


def series_features(
    terms: Terms, earlier: Sequence[str], named: Callable[[str], str], *, is_enough: bool
) -> SeriesFeatures | None:
    """Say which features are what. `earlier` are the columns of the last labels, and `named` gives any other's name."""
    if not earlier:
        return None
    of_rules = {rule.name: named(rule.column) for rule in _rules_of_series(terms)}
    if not terms.smoothing or terms.smoothing.has_classes:
        return SeriesFeatures({"the last outcome": earlier[0], **of_rules})
    return SeriesFeatures(
        of_rules,
        named(SMOOTHED),
        named(SPREAD),
        named(LEVEL),
        effects=[named(effect) for effect in _effects(terms)],
        outcomes=[*earlier, *of_rules.values()],
        shapes=[named(ZEROS)],
        step=named(STEP) if terms.steps else None,
        is_presumed=bool(terms.smoothing.seasons or terms.plans or (terms.steps or 1) > 1),
        is_enough=is_enough,
    )


def in_words(column: str, terms: Terms) -> str:
    """Return what a reason calls one of these columns or an earlier label. Any other name is returned as it is."""
    within = terms.within
    tables = " and ".join(plan.table for plan in terms.plans)
    phrases = {
        STEP: "the number of periods ahead",
        SMOOTHED: f"the {_smoothed_quantity(terms)} that its own past suggests",
        LEVEL: "its recent level",
        TREND: "the change expected from its trend",
        SEASON: "the change expected from the season",
        PLANS: f"the change expected from what is planned in {tables}",
        SPREAD: "the usual swing of its outcomes",
        ZEROS: "the share of zeros among its latest outcomes",
        rules.last_rule(within).column: "its last outcome",
    }
    for back in range(1, terms.earlier + 1):
        length = _length(within, back)
        period = f"{_length(within, back - 1).split()[0]} to {length} ago"
        if back == 1:
            period = f"in the last {length.removeprefix('1 ')}"
        phrases[f"label {Duration(within.number * back, within.unit)} earlier"] = f"its outcome {period}"
    for count in rules.RECENT:
        mean = f"its average outcome per {_length(within, 1).removeprefix('1 ')} in the last {_length(within, count)}"
        phrases[rules.mean_rule(within, count).column] = mean
    for cycle in terms.smoothing.seasons if terms.smoothing else ():
        phrases[rules.season_rule(within, cycle).column] = f"its last outcome at the same time of the {cycle}"
    for plan in terms.plans:
        phrases |= {plan.name_of(feature): _planned(plan.table, feature) for feature in plan.features}
    return phrases.get(column, column)


def _length(within: Duration, times: int) -> str:
    return counted(within.number * times, _UNITS[within.unit])


def _smoothed_quantity(terms: Terms) -> str:
    """Name what is smoothed: the outcome, the number that a class is made from, or else how often a class occurs."""
    if not (terms.smoothing and terms.smoothing.has_classes):
        return "outcome"
    if terms.smoothing.of_class is not None:
        return f"chance of the outcome {quoted(terms.smoothing.of_class)}"
    first = re.search(r"\b(count|sum|avg|min|max)\s*\(\s*(?:(\w+|\*)\s*\))?", terms.outcome, re.IGNORECASE)
    if not first:
        return "amount"
    if first[1].lower() == "count":
        return "count"
    return f"{_ADJECTIVES[first[1].lower()]} {first[2] or 'amount'}"


def _planned(table: str, feature: PlanFeature) -> str:
    rows = f"planned {plural(table.replace('_', ' '))}"
    if feature.function == "count":
        return f"the number of {rows}"
    if feature.function == "null_share":
        return f"the share of {rows} without {feature.column}"
    if feature.category is None:
        return f"the {_ADJECTIVES[feature.function]} {feature.column} of the {rows}"
    measure = "number" if feature.function == "sum" else "share"
    return f"the {measure} of {rows} with {feature.column} {quoted(feature.category)}"


def _effects(terms: Terms) -> list[str]:
    has_seasons = bool(terms.smoothing and terms.smoothing.seasons)
    return [TREND, *[SEASON] * has_seasons, *[PLANS] * bool(terms.plans)]


def _rules_of_series(terms: Terms) -> list[rules.RuleOfThumb]:
    if not terms.smoothing:
        return []
    of_seasons = [rules.season_rule(terms.within, cycle) for cycle in terms.smoothing.seasons]
    if terms.smoothing.has_classes:
        return of_seasons
    return [
        rules.last_rule(terms.within),
        *(rules.mean_rule(terms.within, count) for count in rules.RECENT),
        *of_seasons,
    ]
