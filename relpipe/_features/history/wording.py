"""History in words, for reasons: `no invoice for 74 days`, `3 invoices in the last 30 days (high)`."""

import math

from relpipe._core.evidence import Feature
from relpipe._core.names import counted, plural, singular
from relpipe._features.history.series import Series, Span, Statistic
from relpipe._features.wording import Quartiles, describe_feature, level


def describe_history(
    series: Series, statistic: Statistic, span: Span, dated: bool, feature: Feature, value: float, usual: Quartiles
) -> str:
    """Put the counts and times of a row's own events into words, and give any other feature by its name."""
    table, function = series.path.table, statistic.function
    is_own = not (series.is_linked or series.date or series.until) and series.path.name.rpartition(".")[2] == table
    one, many = singular(table), plural(table)
    if (
        is_own
        and function == "share"
        and span.events == 1
        and value in (0, 1)
        and series.lead == len(series.path.hops) - 1
    ):
        return f"the last {one}'s {statistic.column} is {'' if value else 'not '}'{statistic.category}'"
    if series.is_linked and usual:
        return f"on average, {describe_feature(feature, value, usual)}"
    if not (is_own and dated and usual and statistic.column is None):
        return describe_feature(feature, value, usual)
    if math.isnan(value):
        return f"no {one} yet" if function.startswith("since") else f"too few {many} for {feature.name}"
    if function == "since_last":
        is_long = value > sum(usual) / 2
        return f"no {one} for {_duration(value)}" if is_long else f"last {one} {_duration(value)} ago"
    period = f"in the last {_duration(span.length)}" if span.length else "so far"
    if function == "count" and not span.events:
        words = f"{value:,.0f} {one if value == 1 else many} {period}" if value else f"no {one} {period}"
    elif function == "since_first":
        words = f"first {one} {_duration(value)} ago"
    elif function == "mean_gap":
        words = f"{_duration(value)} between {f'the last {span.events + 1} ' if span.events else ''}{many}"
    elif function == "overdue":
        words = f"last {one} {value:.1f} usual gaps ago"
    elif function == "trend":
        return f"{abs(value):,.1f} {'more' if value > 0 else 'fewer'} {many} than usual {period}"
    else:
        return describe_feature(feature, value, usual)
    return words + level(value, usual) * bool(value)


def _duration(days: float) -> str:
    """Give a length of time in whole days, hours or minutes."""
    for unit, size in (("day", 1), ("hour", 24)):
        if days * size >= 1 - 1e-9:
            return counted(math.floor(days * size + 1e-9), unit)
    return counted(round(days * 1440), "minute")
