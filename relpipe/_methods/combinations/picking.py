"""Picking the combinations that tell what the features by themselves do not.

A quick model of the features leaves each known row a residual. mRMR ranks the candidates by what they explain of those.
A candidate must explain them by more than luck in the rows that each fold leaves, so no fold's own rows can let it in.
The quick model, and the first cut of a wide table's amounts, do see all known labels.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse, special

from relpipe._core import parallel
from relpipe._core.differences import TINY, sampled
from relpipe._core.evidence import Evidence, Floats, Ints, Mask
from relpipe._core.evidence.combinations import MOST_AMOUNTS, Combination, Operands
from relpipe._learners import lightgbm_wrapper
from relpipe._learners.base import column_support
from relpipe._learners.lightgbm_wrapper import TreeExamples, TreeSettings
from relpipe._learners.scaling import arcsinh_scale, robust_range
from relpipe._learners.selection import mrmr
from relpipe._learners.selection.levels import Levels
from relpipe._learners.solvers import ridge
from relpipe._methods.numbers.scales import Scale, knee_of
from relpipe._validation.folds import all_folds

_FEWEST_ROWS, _MOST_ROWS = 100, 10_000  # known ones
_MOST_CELLS = 1_000_000  # on which the numbers of a wide table are ranked
_MOST_KEPT = 6
_LEAST_SHARE = 0.005  # of the residuals, that a candidate must explain
_FALSE_ALARMS = 0.05  # the chance that noise passes in one fold, over all candidates
_MOST_CLASSES = 3  # the commonest, which have residuals
_MOST_INPUTS = 60  # numbers of the quick model, and as many indicators
_ROWS_PER_BIN = 100
_BIN_RANGE = (3, 10)  # into which a candidate is cut

_PARTS = 3  # of the rows, each of which the quick model predicts from the others
_ROUNDS = 50
_LEARNING_RATE = 0.15
_LEAVES = 12
_BINS = 63


def pick(evidence: Evidence, operands: Operands, seed: int) -> tuple[Combination, ...]:
    """Return the combinations that earn their place, by the known rows alone."""
    rows = sampled(evidence.known, _MOST_ROWS)
    if len(rows) < _FEWEST_ROWS or not (operands.candidates() or operands.amounts[1:]):
        return ()
    numbers = evidence.features.numbers_by_name()
    amounts = _best_of([name for name in operands.amounts if name in numbers], evidence, rows, MOST_AMOUNTS)
    candidates = [it for it in operands.candidates(amounts) if numbers.keys() >= set(it.operands)]
    if not candidates:
        return ()
    read = _best_of(list(numbers), evidence, rows, _MOST_INPUTS)
    read = list(dict.fromkeys([*read, *(name for it in candidates for name in it.operands)]))
    columns = {name: numbers[name][rows] for name in [*read, *operands.dates] if name in numbers}
    others = [name for name in read if name not in operands.dates]
    dates = [columns[name] for name in operands.dates if name in columns]
    inputs = _inputs(
        np.reshape([columns[name] for name in others], (-1, len(rows))).T, evidence.features.indicators[rows]
    )
    residuals = _residuals(inputs, dates, _outputs(evidence, rows), seed)
    visible = np.array([~np.isin(rows, fold.hidden) for fold in all_folds(evidence, seed)] or [rows >= 0])
    values = np.column_stack([candidate.values(columns) for candidate in candidates])
    for name in dict.fromkeys(name for it in candidates for name in it.operands):  # what each says alone earns nothing
        residuals -= _means(_bins_of(columns[name]), residuals)
    return tuple(candidates[at] for at in _earning(values, [it.name for it in candidates], residuals, visible))


def _best_of(names: list[str], evidence: Evidence, rows: Ints, most: int) -> list[str]:
    """Return at most so many of some numbers, by mRMR on some known rows."""
    if len(names) <= most:
        return names
    rows = rows[sampled(np.arange(len(rows)), max(_MOST_CELLS // len(names), _FEWEST_ROWS))]
    columns = evidence.features.take(rows).numbers_by_name()
    levels = Levels.of(sparse.csr_array(np.column_stack([columns[name] for name in names])))
    ranking = mrmr.rank(levels, mrmr.relevance_to(evidence.labels[rows], levels), names, most, "quotient")
    return [names[at] for at in ranking.columns]


def _outputs(evidence: Evidence, rows: Ints) -> Floats:
    """Return what the quick model learns: a number, compressed if it is skewed, or whether a row has a common class."""
    outputs = evidence.outputs(rows)
    if evidence.values is not None:
        return Scale.of(outputs, knee_of(outputs)).forward(outputs)
    commonest = np.argsort(-outputs.sum(axis=0), kind="stable")
    return outputs[:, commonest[: min(_MOST_CLASSES, len(commonest) - 1)]]


def _inputs(numbers: Floats, indicators: sparse.csr_array) -> Floats:
    varying, center, spread = robust_range(numbers)
    commonest = np.argsort(-column_support(indicators), kind="stable")[:_MOST_INPUTS]
    return np.hstack([arcsinh_scale(numbers[:, varying], center, spread), indicators[:, commonest].sign().toarray()])


def _residuals(inputs: Floats, dates: Sequence[Floats], outputs: Floats, seed: int) -> Floats:
    """Return what a line, and small trees on top of it, leave of each output. The line takes up all plain sums.

    Only the trees read the dates. A line would find their difference, which no learner can follow to later dates.
    """
    parts = np.random.default_rng(seed).permutation(len(inputs)) % _PARTS
    settings = TreeSettings(lightgbm_wrapper.SQUARED_ERROR, seed, _LEARNING_RATE, _LEAVES, bins=_BINS)
    residuals = np.zeros(outputs.shape)
    for column, output in enumerate(outputs.T):
        line = ridge.fit(inputs, output) if inputs.shape[1] else ridge.Line(np.zeros(0), float(output.mean()), 0)
        predicted = inputs @ line.weights + line.intercept
        examples = TreeExamples(np.column_stack([inputs, *dates, predicted]), output - predicted)

        def left_in(part: int, examples: TreeExamples = examples) -> Floats:
            booster = lightgbm_wrapper.train(examples.take(parts != part), replace(settings, is_dense=True), _ROUNDS)
            tested = examples.take(parts == part)
            return np.asarray(tested.truth - lightgbm_wrapper.predict(booster, tested.inputs))

        for part, left in enumerate(parallel.each(left_in, range(_PARTS))):
            residuals[parts == part, column] = left
    return np.asarray(residuals - residuals.mean(axis=0))


def _earning(values: Floats, names: Sequence[str], residuals: Floats, visible: Mask) -> list[int]:
    """Go through the candidates in the order of mRMR, and keep each that explains what the earlier ones have left."""
    bins = [_bins_of(column) for column in values.T]

    def share_explained(at: int) -> float:
        return float(np.square(_means(bins[at], residuals)).sum() / max(np.square(residuals).sum(), TINY))

    def earns(at: int) -> bool:
        if share_explained(at) < _LEAST_SHARE:
            return False
        return _chance(bins[at], residuals, visible) < _FALSE_ALARMS / len(names)

    passing = np.array([at for at in range(len(names)) if earns(at)], int)
    if not len(passing):
        return []
    explained = np.array([share_explained(at) for at in passing])
    information = -np.log1p(-explained.clip(max=1 - 1e-9)) / 2  # as if the residuals were normal
    levels = Levels.of(sparse.csr_array(values[:, passing]))
    ranking = mrmr.rank(levels, information, [names[at] for at in passing.tolist()], len(passing), "quotient")
    kept: list[int] = []
    for at in passing[ranking.columns]:
        if len(kept) < _MOST_KEPT and earns(at):
            kept.append(int(at))
            residuals = residuals - _means(bins[at], residuals)
    return kept


def _bins_of(values: Floats) -> Ints:
    """Cut values at their quantiles. The blanks have the last bin."""
    count = int(np.clip(len(values) // _ROWS_PER_BIN, *_BIN_RANGE))
    filled = values[~np.isnan(values)]
    cuts = np.unique(np.quantile(filled, np.linspace(0, 1, count + 1)[1:-1])) if len(filled) else filled
    return np.unique(np.where(np.isnan(values), count, np.searchsorted(cuts, values)), return_inverse=True)[1]


def _means(bins: Ints, residuals: Floats) -> Floats:
    """Return for each row the mean residuals of its bin."""
    return np.column_stack([np.bincount(bins, column) / np.bincount(bins) for column in residuals.T])[bins]


def _chance(bins: Ints, residuals: Floats, visible: Mask) -> float:
    """Return how likely noise is to differ as much between the bins, in the fold where that is likeliest."""

    def chi_square(rows: Mask, column: Floats) -> float:
        sums, squares = (np.bincount(bins[rows], column[rows] ** power) for power in (1, 2))
        return float((sums**2 / np.maximum(squares, TINY)).sum())

    least = min(sum(chi_square(rows, column) for column in residuals.T) for rows in visible)
    return float(special.chdtrc(max(bins.max(), 1) * residuals.shape[1], least))
