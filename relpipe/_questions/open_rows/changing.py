"""The columns that change while a row waits, such as its number of replies or what has been paid so far.

An ended row holds such a column's last value, which tells how long it took. An open row holds an early one. So the
newest rows, open or not, have the values of quick rows. A column that is known from the start has no cause to.
Another kind, such as an open balance, is set to one value when a row ends, or has one value until then.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from relpipe._core.evidence import Floats, Mask
from relpipe._engines import sql
from relpipe._engines.base import Engine
from relpipe._questions.open_rows.waiting import Waiting, number_of, select_waits
from relpipe._targets.base import Target

_MOST_ROWS = 20_000
_FEWEST_BANDS, _MOST_BANDS = 8, 13  # of equally many rows, by their age. The first has the newest
_FEWEST_ROWS = 15
_CLEAR = 3.5  # standard deviations
_LEFT_OVER = 0.3  # of a difference, at most, once the time that has passed is allowed for
_SPANS = 20  # into which that time is cut
_NEARLY_ALL, _HARDLY_ANY = 0.95, 0.1
_MOST_CATEGORIES = 12
_COLUMNS_AT_ONCE = 200


def changing_columns(engine: Engine, target: Target, waiting: Waiting, names: Sequence[str]) -> set[str]:
    """Return those of some columns that change while a row waits."""
    profiles = target.table.profiles
    numbers = [name for name in names if profiles[name].family in ("whole", "real")]
    categories = [
        name
        for name in names
        if profiles[name].family in ("text", "boolean") and profiles[name].distinct <= _MOST_CATEGORIES
    ]
    values = {name: number_of(target.table, name) for name in numbers}
    values |= {name: profiles[name].as_text(sql.name("typed", name)) for name in categories}
    changing = set()
    for first in range(0, len(values), _COLUMNS_AT_ONCE):
        batch = list(values)[first : first + _COLUMNS_AT_ONCE]
        further = {f"value_{number}": values[name] for number, name in enumerate(batch)}
        rows, band_size = _newest(engine, target, waiting, further)
        is_open = rows["duration"].isna().to_numpy()
        elapsed = rows["duration"].fillna((waiting.end - rows["start"]) / waiting.unit).rank().to_numpy(float)
        for name, column in zip(batch, further, strict=True):
            scores = _as_scores(rows[column], is_number=name in numbers)
            if _is_reset(rows[column], is_open) or any(_grows(it, elapsed, is_open, band_size) for it in scores):
                changing.add(name)
    return changing


def _newest(engine: Engine, target: Target, waiting: Waiting, further: dict[str, sql.Sql]) -> tuple[pd.DataFrame, int]:
    """Return whole bands of rows, the newest first, and the size of a band. The first is younger than a usual wait."""
    waits = select_waits(target, waiting.start, further, is_outcome=waiting.anchor is not None)
    [(usual,)] = engine.rows(sql.text("select median(duration) from ({waits}) as waits", waits=waits))
    recent = sql.text(
        "(select * from ({waits}) as waits where start > {first} and start <= {end}) as waits",
        waits=waits,
        first=waiting.end - 2 * _MOST_BANDS * (float(usual) * waiting.unit + waiting.has_whole_days),
        end=waiting.end,
    )
    rows = engine.frame(sql.step("statistics/known_sample", known=recent, most=_MOST_ROWS))
    rows = rows.sort_values(["start", "row"], ascending=False)
    young = int((waiting.end - rows["start"] <= float(usual) * waiting.unit).sum())
    size = max(min(young, len(rows) // _FEWEST_BANDS), 1)
    return rows.head(size * min(len(rows) // size, _MOST_BANDS)), size


def _as_scores(values: pd.Series, *, is_number: bool) -> Iterator[Floats]:
    """Yield the ranks of numbers, or an indicator of each category."""
    if is_number:
        yield values.rank(pct=True).fillna(0.5).to_numpy(float)
    else:
        yield from ((values == category).fillna(False).to_numpy(float) for category in values.dropna().unique())


def _is_reset(values: pd.Series, is_open: Mask) -> bool:
    """Return whether nearly all ended rows have one value and hardly any open row does, or the other way round."""
    if min(is_open.sum(), (~is_open).sum()) < _FEWEST_ROWS:
        return False
    sides = pd.crosstab(pd.factorize(values)[0], is_open, normalize="columns").drop(index=-1, errors="ignore")
    return bool(((sides.max(axis=1) >= _NEARLY_ALL) & (sides.min(axis=1) <= _HARDLY_ANY)).any())


def _grows(scores: Floats, elapsed: Floats, is_open: Mask, band_size: int) -> bool:
    """Return whether the first band leans toward the quick rows, in a way that drift over time does not explain."""
    is_newest = np.arange(len(scores)) < band_size
    has_ended = ~is_open & ~is_newest
    if min(band_size, has_ended.sum()) < _FEWEST_ROWS or not (np.ptp(elapsed[has_ended]) and np.ptp(scores[has_ended])):
        return False
    correlation = np.corrcoef(elapsed[has_ended], scores[has_ended])[0, 1]
    if abs(correlation) * np.sqrt(has_ended.sum()) < _CLEAR:
        return False
    means = scores.reshape(-1, band_size).mean(axis=1)
    lean = np.sign(correlation) * (means[1:].mean() - means[0])
    if lean < _CLEAR * scores.std() / np.sqrt(band_size * (1 - 1 / len(means))):
        return False
    stands_out = lean > _CLEAR * means[1:].std(ddof=1)
    return bool(stands_out or _left_over(scores, elapsed, [is_newest, is_open]) < _LEFT_OVER * lean)


def _left_over(scores: Floats, elapsed: Floats, groups: Sequence[Mask]) -> float:
    """Return the most by which a group differs from the other rows for which as much time has passed."""
    spans = np.eye(_SPANS)[(_SPANS * elapsed / (len(elapsed) + 1)).astype(int)]
    effects = np.linalg.lstsq(np.column_stack([*groups, spans]), scores, rcond=None)[0]
    return float(np.abs(effects[: len(groups)]).max())
