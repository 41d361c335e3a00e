"""Giving short, sparse and new series the level and the noise of the rows that are like them."""

import numpy as np

from relpipe._core.evidence import Floats, Mask
from relpipe._questions.forecast.series.panel import TINY, Panel, ratio
from relpipe._questions.forecast.series.smoothing import Smoothed

_FEWEST_WINDOWS = 4  # from which a series shows its own noise
_PRESUMED_WINDOWS = 2.0  # that the noise of like rows counts as
_SMALLEST = 0.1  # the quantile of the levels that stands for those that are zero
_LEAST_RATIO = 0.01  # of a group's level to what the wider groups expect of it
_POWERS = (0.5, 1.0)  # of the level, with which noise grows: from that of counts to that of shares
_LEAST_DIFFERENCE = 0.2  # of the variance between the rows' levels, which is taken to be more than noise
_CLEAR_DIFFERENCE = 2.0  # standard errors of a row's own level


def with_borrowed(own: Smoothed, panel: Panel) -> Smoothed:
    """Move each level toward that of its groups, as far as its own windows leave it in doubt.

    This is the credibility of Bühlmann, "Experience rating and credibility". The noise takes in the doubt that is left.
    """
    level = own.level - panel.lift
    is_pooled = (np.arange(panel.rows) < panel.pooled) & (own.windows > 0)
    if not is_pooled.any():
        return own
    usual = _level_of_groups(level, is_pooled, panel)
    level = np.where(own.windows > 0, level, usual)
    noise = _noise(own, level, is_pooled)
    doubt = np.square(noise) / np.maximum(np.maximum(own.weight, own.windows), 1)

    sizes = np.abs(usual) if not panel.is_signed else np.full(panel.rows, np.abs(level[is_pooled]).mean())
    squared_sizes = np.square(sizes[is_pooled]).sum() + TINY
    seen = np.square(level - usual)[is_pooled].sum() / squared_sizes
    between = max(seen - doubt[is_pooled].sum() / squared_sizes, _LEAST_DIFFERENCE * seen) * np.square(sizes)
    # A row that is clearly unlike its groups, such as one that has ended, shows by itself how far rows can differ.
    between = np.maximum(between, np.square(level - usual) - _CLEAR_DIFFERENCE**2 * doubt)
    borrowed = np.where(own.windows > 0, ratio(doubt, between + doubt), 1)
    # Large rows are noisier and borrow more, so the goal is moved until what is given and taken adds up to nothing.
    shortfall = ratio((borrowed * (level - usual))[is_pooled].sum(), (borrowed * sizes)[is_pooled].sum())
    level += borrowed * (usual + shortfall * sizes * (own.windows > 0) - level)
    return own._replace(level=level + panel.lift, noise=np.sqrt(np.square(noise) + borrowed * between))


def _level_of_groups(level: Floats, is_pooled: Mask, panel: Panel) -> Floats:
    """Return the mean level, corrected for each grouping in turn: by a factor or, if they have a lift, by a sum."""
    usual = np.full(panel.rows, level[is_pooled].mean())
    for groups in panel.groupings:
        counts, totals, expected = (
            np.bincount(groups[is_pooled], values[is_pooled], groups.max() + 1).astype(float)
            for values in (np.ones(panel.rows), level, usual)
        )
        if not panel.is_signed:
            usual *= (np.maximum(ratio(totals, expected), _LEAST_RATIO) ** (counts / (counts + 1)))[groups]
        else:
            usual += ((totals - expected) / (counts + 1))[groups]
    return usual


def _noise(own: Smoothed, level: Floats, is_pooled: Mask) -> Floats:
    """Blend each series' own noise with what is usual for its level."""
    sizes = np.abs(level)
    has_level = is_pooled & (sizes > 0)
    if not has_level.any():
        return own.noise
    sizes = np.maximum(sizes, np.quantile(sizes[has_level], _SMALLEST))
    shows_noise = has_level & (own.windows >= _FEWEST_WINDOWS) & (own.noise > 0)
    usual = sizes
    if shows_noise.any():
        logarithms, of_noise = np.log(sizes[shows_noise]), np.log(own.noise[shows_noise])
        offsets = logarithms - logarithms.mean()
        power = np.clip(offsets @ of_noise / (offsets @ offsets + TINY), *_POWERS)
        usual = np.exp(np.median(of_noise - power * logarithms)) * sizes**power
    errors = np.maximum(own.windows - 1, 0)
    return np.asarray(
        np.sqrt((errors * np.square(own.noise) + _PRESUMED_WINDOWS * np.square(usual)) / (errors + _PRESUMED_WINDOWS))
    )
