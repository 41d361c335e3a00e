"""The changes between two profiles that a model would not survive. Growth and noise are none."""

import math
from collections.abc import Iterator, Sequence
from operator import attrgetter

import numpy as np

from relpipe._analysis.drift.profile import DataProfile, Dates, Sums, TableProfile
from relpipe._core.differences import shares_differ
from relpipe._core.names import counted, listed, quoted

_FEWEST_ROWS = 10  # to judge by
_MOST = 0.5
_LESS_FILLED = 0.7  # of the earlier share
_LEAST_FACTOR, _STANDARD_ERRORS = 2.5, 5.0
_LEAST_SILENCE, _LEAST_MISSED_ROWS = 7.0, 20  # days without a row, and the rows that they would have had
_DOUBLED = 1.6
_MORE_NOVEL = 0.3
_MOST_OF_A_KIND = 5  # columns of one table that are named


def changes(then: DataProfile, now: DataProfile, home: str, feeds: Sequence[str], unseen: Sequence[str]) -> list[str]:
    """Return a sentence for each change.

    `home` is the target's table, and `feeds` are the tables that hold its rows' events or links. The attributes in
    `unseen` have been reported already.
    """
    found, said = list[str](), set[str]()
    for name, before in then.tables.items():
        if today := now.tables.get(name):
            whole = _lost_rows(name, before, today, then.tables[home], now.tables[home])
            if name in feeds:
                growth = now.tables[home].whole.count / then.tables[home].whole.count
                whole = whole or _stopped(name, then, now, home) or _changed_past(name, before, today, growth)
            columns = [] if not today.whole.count else list(_columns(name, before, today))
            if len(columns) > _MOST_OF_A_KIND:
                more = counted(len(columns) - _MOST_OF_A_KIND, "more column")
                columns[_MOST_OF_A_KIND:] = [f"{quoted(name)} has {more} that changed."]
            found += [whole, *columns] if whole else columns
            said |= {name} if whole or columns else set()
    if (asked := now.tables[home].asked.count) >= _FEWEST_ROWS:
        found += [] if said & set(feeds) else _unreached(then, now, home)
        novel = {
            name: share
            for name, share in now.novelty.items()
            if name not in unseen and share > max(_MOST, then.novelty.get(name, 1) + _MORE_NOVEL)
            if shares_differ(share, asked, then.novelty[name], then.tables[home].whole.count, len(now.novelty))
        }
        if novel:
            found.append(
                f"{min(novel.values()):.0%} of the values of {listed(novel)} in the rows to predict are new to the "
                "model, which knows no label for them. Fit again, unless they are misspelled."
            )
    return found


def label_changes(then: Sums, now: Sums, target: str) -> list[str]:
    """Return a sentence if the known labels, which a model reads from linked rows, are far fewer or in another unit."""
    if now.filled < _MOST * then.filled:
        return [
            f"{quoted(target)} is known in {counted(now.filled, 'row')}, where the fit had {then.filled:,}. The model "
            "goes by the labels of linked rows, so keep the known rows in the source."
        ]
    change = _change_of_unit(now, [then], 1.0, "its known rows")
    return [f"{quoted(target)} {change}"] if change else []


def _lost_rows(
    name: str, before: TableProfile, today: TableProfile, home_before: TableProfile, home: TableProfile
) -> str | None:
    """Say if most rows are gone. A batch of rows to predict, with only what belongs to them, has lost nothing."""
    expected = float(before.whole.count)
    if home.asked.count == home.whole.count or today is not home:
        expected *= min(home.whole.count / home_before.whole.count, 1)
    if expected >= _FEWEST_ROWS and today.whole.count < _MOST * expected:
        fall = f"{counted(today.whole.count, 'row')}, where the fit had {before.whole.count:,}"
        return (
            f"{quoted(name)} has {fall}: {1 - today.whole.count / before.whole.count:.0%} fewer. Check what fills it."
        )
    return None


def _changed_past(name: str, before: TableProfile, today: TableProfile, growth: float) -> str | None:
    """Say if the time that the fit covered has lost or gained many rows, beyond the `growth` of the target's table."""
    then, now = before.dates, today.dates
    if not then or not now or abs(now.first - then.first) > 3 * then.latest_days:  # old rows may be purged
        return None
    rows, usual = today.whole.count - today.latest.count, before.whole.count
    if _LESS_FILLED * min(growth, 1) <= rows / usual <= _DOUBLED * max(growth, 1) or growth < _MOST or usual < 100:
        return None
    change = f"{abs(rows / usual - 1):.0%} {'more' if rows > usual else 'fewer'}"
    advice = "Check whether it was loaded twice" if rows > usual else "Check what fills it"
    return (
        f"{quoted(name)} has {rows:,} rows from the time that the fit covered, which had {usual:,}: {change}. {advice}."
    )


def _stopped(name: str, then: DataProfile, now: DataProfile, home: str) -> str | None:
    """A feed has stopped if it ends much further behind the rest of the data than it did at the fit."""
    before, today = then.tables[name].dates, now.tables[name].dates
    if not before or not today:
        return None
    present, at_fit = _present(now, then, home, before), _present(then, then, home, before)
    usual, silence = max(at_fit - before.last, 0), present - today.last
    spacing = (before.last - before.first) / before.days
    to_miss_rows = _LEAST_MISSED_ROWS * before.latest_days / max(then.tables[name].latest.count, 1)
    if silence <= 1.5 * usual + max(_LEAST_SILENCE, 3 * spacing, to_miss_rows):
        return None
    last, until = (np.datetime64(math.floor(day), "D") for day in (today.last, present))
    return (
        f"{quoted(name)} has no row after {last} by {quoted(today.column)}, {silence:,.0f} days before {until}, which "
        "the data should reach. Check whether its feed has stopped."
    )


def _present(profile: DataProfile, then: DataProfile, home: str, feed: Dates) -> float:
    """Return the day that a feed should reach: the latest in the tables that kept up with it at the fit."""
    dated = {name: it.dates.last for name, it in profile.tables.items() if it.dates}
    margin = max(4 * feed.latest_days, 100)
    apace = {name for name, it in then.tables.items() if it.dates and abs(it.dates.last - feed.last) <= margin}
    days = [day for name, day in dated.items() if name in apace]
    return max(days) if home in apace and home in dated else max([feed.last, *days])


def _columns(table: str, before: TableProfile, today: TableProfile) -> Iterator[str]:
    """Compare each column in all rows, in the new rows and in the rows to predict, with such rows of the fit."""
    for column, usual in before.whole.columns.items():
        name, whole = quoted(f"{table}.{column}"), today.whole.columns.get(column)
        asked, latest = ([it.columns[column]] if it.count else [] for it in (before.asked, before.latest))
        sets = [
            ("its rows", whole, [usual, *asked * (today.asked.count > _MOST * today.whole.count)], 1.0),
            ("the rows to predict", today.asked.columns.get(column), [usual, *asked], 1.0),
            ("the rows since the fit", today.latest.columns.get(column), [usual, *latest, *asked], 1.0),
        ]
        if whole and not before.dates and whole.rows > usual.rows:
            # Without dates, added rows show only as a difference of sums, which is as noisy as both sums together.
            added = Sums._make(new - old for new, old in zip(whole, usual, strict=True))
            sets.append(("the added rows", added, [usual, *asked], added.rows / (whole.rows + usual.rows)))
        if latest and _fills_late(latest[0], usual) and today.latest.count < 3 * before.latest.count:
            sets = sets[:1]
        for rows, found, references, worth in sets:
            if found and found.rows >= _FEWEST_ROWS and (change := _change(found, references, worth, rows)):
                yield f"{name} {change}"
                break


def _fills_late(latest: Sums, whole: Sums) -> bool:
    """Return whether a column is filled some time after its row is added, as the day of shipping is."""
    share, usual = latest.filled / latest.rows, whole.filled / whole.rows
    return share < usual and bool(shares_differ(share, latest.rows, usual, whole.rows))


def _change(found: Sums, references: Sequence[Sums], worth: float, rows: str) -> str | None:
    """Say how a column differs from every reference, if it does. Its rows count for `worth` of their number."""
    for what, count in (("blank", attrgetter("filled")), ("blank or zero", attrgetter("sized"))):
        share, least = count(found) / found.rows, min(references, key=lambda it: count(it) / it.rows)
        usual = count(least) / least.rows
        far_fewer = 0 <= share < (_LESS_FILLED if what == "blank" else 0.1) * usual and (
            usual - share > 0.2 or share < 0.1 * usual
        )
        if far_fewer and shares_differ(share, worth * found.rows, usual, least.rows, 100):
            return f"is {what} in {1 - share:.0%} of {rows}, where the fit had {1 - usual:.0%}. Check what fills it."
    return _change_of_unit(found, references, worth, rows)


def _change_of_unit(found: Sums, references: Sequence[Sums], worth: float, rows: str) -> str | None:
    if found.sized < _FEWEST_ROWS or not (sized := [it for it in references if it.sized]):
        return None
    nearest = min(sized, key=lambda it: abs(it.mean - found.mean))
    shift, variance = found.mean - nearest.mean, references[0].variance if references[0].sized else 0
    error = math.sqrt(variance * (1 / (worth * found.sized) + 1 / references[0].rows))
    if abs(shift) < max(math.log(_LEAST_FACTOR), _STANDARD_ERRORS * error):
        return None
    factor = f"{float(f'{math.exp(min(abs(found.mean - sized[0].mean), 700)):.2g}'):,g}"
    return f"is about {factor} times {'larger' if shift > 0 else 'smaller'} than it was, in {rows}. Check its unit."


def _unreached(then: DataProfile, now: DataProfile, home: str) -> list[str]:
    """Name the nearest path along which the rows to predict have far less than the rows of the fit had."""
    before, asked = then.tables[home], now.tables[home].asked.count
    for path, (rows, of_asked) in sorted(then.reach.items(), key=lambda it: it[0].count(".")):
        usual = min(rows / before.whole.count, of_asked / before.asked.count if before.asked.count else 1)
        share = now.reach.get(path, (0, 0))[1] / asked
        if (
            share < _MOST * usual
            and usual - share > 0.2
            and shares_differ(share, asked, usual, before.whole.count, 100)
        ):
            lacking = f"{1 - share:.0%} of the rows to predict have nothing in {quoted(path)}"
            return [f"{lacking}, where the fit had {1 - usual:.0%}. Check whether its feed has stopped."]
    return []
