"""Finding whether a target's blanks mean "not yet", and saying so."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from relpipe._core import log
from relpipe._core.durations import from_day, spelled
from relpipe._core.evidence.clock import Dial, Readout
from relpipe._core.evidence.survival_curve import share_that_never_ends
from relpipe._core.names import option, quoted
from relpipe._engines import sql
from relpipe._engines.base import Engine
from relpipe._engines.sql import Sql
from relpipe._questions.open_rows.censoring import UNITS, Censoring, find_censoring
from relpipe._questions.open_rows.readouts import find_readout, possible_anchors
from relpipe._questions.open_rows.waiting import TimeAnchor, Waiting, select_waits
from relpipe._targets.base import Target

_SAMPLED_ROWS = 20_000
_MOST_STARTS = 4  # columns that are tried
_NEARLY_ALL = 0.95  # of the rows, in which a start is filled
_MANY = 0.02  # of the rows, that may never end


def find_waiting(engine: Engine, target: Target, read: Sequence[str] | None, obstacle: str | None) -> Waiting | None:
    """Return how the rows wait, if their blanks mean "not yet" and no `obstacle` keeps that from being modeled.

    `read` are the columns of an outcome, and is None for a target whose own value would be the duration.
    """
    found = {}
    for start in _possible_starts(target, is_outcome=read is not None):
        waits = _sampled(engine, select_waits(target, start, is_outcome=read is not None))
        is_of_dates = target.origin or target.table.profiles[target.column].family == "date"
        name = None if is_of_dates else target.column
        if censoring := find_censoring(waits["start"].to_numpy(float), waits["duration"].to_numpy(float), name):
            found[start] = censoring, waits
    if not found:
        return None
    start = max(found, key=lambda start: found[start][0].gain)
    censoring, waits = found[start]
    step = float(not np.any(waits["duration"].dropna() % 1))
    waiting = Waiting(start, UNITS[censoring.unit], censoring.has_whole_days, censoring.end, dial=Dial(step))
    if read is not None and (anchored := _anchored(engine, target, waiting, read)):
        waiting = replace(waiting, anchor=anchored[0], dial=Dial(step, readout=anchored[1]))
    elif read is not None:
        obstacle = f"an {option('outcome')} that does more than compare it with one deadline of each row"
    subject = f'A blank {quoted(f"{target.table.name}.{target.column}")} means "not yet"'
    if obstacle:
        log.warn(
            f"{subject}, which cannot be modeled with {obstacle}. Only the rows that ended are learned from, and they "
            "are the quick ones, so the predictions and their stated score may be far off."
        )
        return None
    waiting = waiting.brought_up_to_date(engine, target)
    log.note(
        f"{subject}: counted in {censoring.unit} from {quoted(start)}, rows end up to "
        f"{spelled(from_day(waiting.end // 1))} and none later. So the open rows are learned from too, and each is "
        f"predicted given how long it has waited. If that is mistaken, {option('split', 'kfold')} turns it off."
    )
    _warn_of_endless_rows(waits, censoring, target)
    return waiting


def _possible_starts(target: Target, *, is_outcome: bool) -> list[str]:
    table = target.table
    awaited = table.profiles[target.column]
    if target.origin:
        return [target.origin]
    is_duration = awaited.family in ("whole", "real", "date") if is_outcome else awaited.family != "date"
    if not is_duration or not (is_outcome or target.type.is_continuous):
        return []
    return [
        name
        for name, profile in table.profiles.items()
        if profile.family == "date" and profile.filled >= _NEARLY_ALL * table.rows
        if name != target.column and name not in table.ignored
    ][:_MOST_STARTS]


def _sampled(engine: Engine, waits: Sql) -> pd.DataFrame:
    with_start = sql.text("(select * from ({waits}) as waits where start is not null) as waits", waits=waits)
    return engine.frame(sql.step("statistics/known_sample", known=with_start, most=_SAMPLED_ROWS))


def _anchored(
    engine: Engine, target: Target, waiting: Waiting, read: Sequence[str]
) -> tuple[TimeAnchor, Readout] | None:
    """Return the first anchor by which the outcome is a function of the ending, with that function."""
    anchors = possible_anchors(target.table, waiting.start, [name for name in read if name != target.column])
    further = {f"anchor_{number}": anchor.as_sql(target.table) for number, anchor in enumerate(anchors)}
    waits = _sampled(engine, select_waits(target, waiting.start, further, is_outcome=True))
    waits = waits.dropna(subset=["duration", "label"])
    are_classes = not target.type.is_continuous
    labels = waits["label"].map(target.type.classes.index) if are_classes else waits["label"]
    for name, anchor in zip(further, anchors, strict=True):
        excess = (waits["duration"] - (waits[name] - waits["start"]) / waiting.unit).to_numpy(float)
        is_filled = ~np.isnan(excess)
        if readout := find_readout(excess[is_filled], labels.to_numpy(float)[is_filled], are_classes=are_classes):
            return anchor, readout
    return None


def _warn_of_endless_rows(waits: pd.DataFrame, censoring: Censoring, target: Target) -> None:
    is_open = waits["duration"].isna().to_numpy()
    times = waits["duration"].fillna((censoring.end - waits["start"]) / UNITS[censoring.unit]).clip(lower=0)
    share = share_that_never_ends(np.log(times.to_numpy(float) + times[times > 0].median() / 50), is_open)
    if share >= _MANY:
        meaning = (
            "A prediction holds only if its row does end" if target.type.is_continuous else "They count as endless"
        )
        log.warn(
            f"About {share:.0%} of the rows may never end, which is {min(share / is_open.mean(), 1):.0%} of the open "
            f"ones: many have waited far longer than those that ended. {meaning}. If a column says which were called "
            f"off, leave those out with {option('where')}."
        )
