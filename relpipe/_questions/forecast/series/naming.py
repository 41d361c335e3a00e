"""The names of the columns that come from a row's series, and what methods are told of them."""

import re
from collections.abc import Callable, Sequence

from relpipe._core.options import SeriesFeatures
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


def in_words(description: str, terms: Terms) -> str:
    """Reword the description of a feature, if that is one of these columns or an earlier label."""
    tables = " and ".join(plan.table for plan in terms.plans)
    subjects = {TREND: "its trend", SEASON: "the season", PLANS: f"what is planned in {tables}"}
    for column, subject in subjects.items():
        if description == column:
            return subject
    description = re.sub(r"^label (?=(a )?\w+ earlier)", "its outcome ", description)
    description = re.sub(r"^last label\b", "its last outcome", description)
    return re.sub(r"^mean of the last (\d+) labels", r"the mean of its last \1 outcomes", description)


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
