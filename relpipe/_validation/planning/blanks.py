"""Columns and links that are blank in the rows to predict, though the known rows have them.

One that is nearly always blank there is left out. One that is often blank there is blanked in as many known rows, so
that a method learns to do without it and is validated without it.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from relpipe._core import log
from relpipe._core.differences import MOST_COMPARED, sampled, shares_differ
from relpipe._core.evidence import Evidence, Features, Ints, Mask, Relation
from relpipe._core.evidence.folds import Order
from relpipe._core.names import listed, option
from relpipe._validation.planning.codes import new_codes
from relpipe._validation.planning.periods import find_later, plain_names
from relpipe._validation.planning.placeholders import NEARLY_NEVER, Cells

_LESS_OFTEN = 0.9  # filled in the rows to predict, relative to the known rows
_RARER = 3  # times. Where known rows are blank more often than that, they are weighted instead
_FEWEST_ROWS, _LEAST_SHARE = 10, 0.05  # to predict: for fewer than both, a column is not given up but blanked by half
_MOST_CELLS = 2_000_000


@dataclass(frozen=True)
class Blanks:
    """The attributes and paths that the rows to predict lack."""

    columns: Ints | None  # the features that are kept; None keeps all
    unlinked: tuple[str, ...]  # the paths along which the rows to predict have no neighbors at all
    training: Evidence  # with the kept features, and the known rows as blank as the rows to predict
    names: tuple[str, ...] = ()  # of all that is left out or blanked
    alike: Mask | None = None  # the rows to validate on, if only some are as blank as the rows to predict


def find_blanks(evidence: Evidence, asked: Ints, seed: int, time: Order | None, *, can_blank: bool) -> Blanks:
    """Compare the rows to predict with the known rows, and warn of what they lack. Unless `can_blank`, leave it out."""
    if not len(asked):
        return Blanks(None, (), evidence)
    if new := new_codes(evidence, asked):
        log.note(f"Not read, since the rows to predict have new or blank codes there: {listed(new)}.")
        evidence = replace(evidence, features=_without_texts(evidence.features, new))
    most = int(np.clip(_MOST_CELLS // (len(evidence.features.number_names) + 1), 1000, MOST_COMPARED))
    are_few = len(asked) < min(_FEWEST_ROWS, _LEAST_SHARE * len(evidence.labels))
    known, asked = sampled(evidence.known, most), sampled(asked, most)
    cells = Cells(evidence, known, asked)
    there = cells.filled(asked)
    in_known, in_asked = cells.filled(known).mean(axis=0), there.mean(axis=0)
    ratio = in_asked / np.maximum(in_known, 1e-12)
    rarer = (in_asked < in_known) & shares_differ(in_known, len(known), in_asked, len(asked), len(cells.names))
    lost = rarer & (ratio <= NEARLY_NEVER)
    thinned = rarer & ~lost & (ratio <= _LESS_OFTEN) & (_RARER * (1 - in_known) <= 1 - in_asked) & ~cells.is_flag
    thinned &= ~cells.is_history
    by_half = lost & are_few & can_blank
    lost, thinned, ratio = lost & ~by_half, thinned | by_half, np.where(by_half, 0.5, ratio)
    if not are_few and cells.unfinished(None).any():
        later = find_later(evidence, asked, time)
        lost |= cells.unfinished(later.order.name if later else None)
    lost |= thinned & (not can_blank)
    if not (lost | thinned).any():
        return Blanks(None, (), evidence)

    # Each known row takes the blanks of one row to predict, so that columns which are blank together stay so.
    random, blanked, alike = np.random.default_rng(seed), {}, np.zeros(len(evidence.labels), bool)
    donors, draws = random.integers(len(asked), size=len(evidence.known)), random.random(len(evidence.known))
    alike[evidence.known] = draws < 0.5
    for at in np.flatnonzero(thinned & ~lost):
        is_blank = there[:, [at]].toarray().ravel()[donors] == 0
        blanked[cells.names[at]] = is_blank & (draws < (1 - ratio[at]) / (1 - in_asked[at]))
    gone = [cells.names[at] for at in np.flatnonzero(lost)]
    features = _blanked(evidence.features, evidence.known, asked[donors], blanked)
    features = _without_texts(features, gone)
    relations = list(evidence.relations)
    for name, places in evidence.paths.items():
        if name in gone or name in blanked:
            rows = evidence.known[blanked[name]] if name in blanked else np.arange(len(evidence.labels))
            for place in places:
                relations[place] = _unlinked(relations[place], rows)
    kept = np.flatnonzero(~lost[cells.attribute])
    columns = kept if len(kept) < len(cells.attribute) else None
    _warn(gone, list(blanked))
    training = replace(evidence, features=features, relations=tuple(relations))
    training = training if columns is None else training.only(columns)
    return Blanks(
        columns,
        tuple(name for name in evidence.paths if name in gone),
        training,
        (*gone, *blanked),
        alike if by_half.any() else None,
    )


def _without_texts(features: Features, names: list[str]) -> Features:
    kept = tuple(it for it in features.texts if it.attribute not in names)
    return features if len(kept) == len(features.texts) else replace(features, texts=kept)


def _blanked(features: Features, known: Ints, donors: Ints, blanked: dict[str, Mask]) -> Features:
    """Give some known rows their donors' cells, attribute by attribute."""
    if not blanked:
        return features
    numbers = features.numbers.copy()
    for at, feature in enumerate(features.number_names):
        if (rows := blanked.get(feature.attribute)) is not None:
            numbers[known[rows], at] = numbers[donors[rows], at]
    attributes, indicators = np.array([it.attribute for it in features.indicator_names]), features.indicators
    for name, rows in blanked.items():
        if (its := attributes == name).any():
            source = np.arange(len(features))
            source[known[rows]] = donors[rows]
            cells = indicators @ sparse.diags_array(its.astype(float))
            indicators = sparse.csr_array(indicators - cells + cells[source])
    indicators = indicators.sorted_indices()
    indicators.eliminate_zeros()
    texts = []
    for text in features.texts:
        rows, of_row = blanked.get(text.attribute, np.zeros(len(known), bool)), text.of_row.copy()
        of_row[known[rows]] = of_row[donors[rows]]
        texts.append(replace(text, of_row=of_row))
    return replace(features, numbers=numbers, indicators=indicators, texts=tuple(texts))


def _unlinked(relation: Relation, rows: Ints) -> Relation:
    """Take some rows' neighbors from them. Along a listed path, those rows stay the neighbors of others."""
    kept = np.ones(relation.matrix.shape[0])
    kept[rows] = 0
    matrix = sparse.csr_array(sparse.diags_array(kept) @ relation.matrix).sorted_indices()
    matrix.eliminate_zeros()
    return replace(relation, matrix=matrix)


def _warn(gone: list[str], blanked: list[str]) -> None:
    undo = f"If that is mistaken, {option('split', 'kfold')} turns it off."
    if gone:
        names = listed(plain_names(gone))
        log.warn(f"Not learned from, as blank, a placeholder or unfinished in the rows to predict: {names}. {undo}")
    if blanked:
        names = listed(plain_names(blanked))
        log.warn(f"Some rows to predict lack {names}, so a part of the known rows is learned from without it. {undo}")
