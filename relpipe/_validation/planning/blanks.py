"""Columns and links that are blank in the rows to predict, though the known rows have them.

One that is nearly always blank there is left out. One that is often blank there is blanked in as many known rows, so
that a method learns to do without it and is validated without it.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from relpipe._core import log
from relpipe._core.differences import CLEARLY_RARER, TINY, rows_within, sampled, shares_differ
from relpipe._core.evidence import Evidence, Features, Floats, Ints, Mask, Relation
from relpipe._core.evidence.folds import Order
from relpipe._core.names import listed, option
from relpipe._validation.planning.codes import new_codes
from relpipe._validation.planning.columns import plain_names
from relpipe._validation.planning.orders import find_later_rows
from relpipe._validation.planning.placeholders import NEARLY_NEVER, FilledAttributes

_MOST_CELLS = 2_000_000  # rows times numbers, on each side of the comparison
_TIMES_AS_BLANK = 3  # as the known rows. Where those are blank more often than that, weights can do the job
# For fewer rows to predict than both of these, a model does not give up a column that later rows may well have.
_FEW_ROWS = 10
_FEW_SHARE = 0.05  # of all rows
_BLANKED_FOR_FEW = 0.5  # of the known rows, which then lose that column, and give the estimate


@dataclass(frozen=True)
class Blanks:
    """The attributes and paths that the rows to predict lack."""

    whole: Evidence  # with the features that are kept
    training: Evidence  # the same, with the known rows as blank as the rows to predict
    unlinked: tuple[str, ...] = ()  # the paths along which the rows to predict have no neighbors at all
    names: tuple[str, ...] = ()  # of all that is left out or blanked
    blanked_rows: Mask | None = None  # the rows to validate on, if only some are as blank as the rows to predict


class _Treatment(NamedTuple):
    """What is done with each attribute and path, in the order of `FilledAttributes.names`."""

    is_left_out: Mask
    is_blanked: Mask  # in a part of the known rows
    blanking_rates: Floats  # the chance that a known row takes over a blank from a row to predict
    spares_half: bool  # whether something is blanked only in some known rows that would otherwise be left out


def find_blanks(evidence: Evidence, to_predict: Ints, seed: int, time: Order | None, *, can_blank: bool) -> Blanks:
    """Compare the rows to predict with the known rows, and warn of what they lack. Unless `can_blank`, leave it out."""
    if codes := new_codes(evidence, to_predict):
        log.note(f"Not read, since the rows to predict have new or blank codes there: {listed(codes)}.")
        evidence = replace(evidence, features=_without_texts(evidence.features, codes))
    are_few = len(to_predict) < min(_FEW_ROWS, _FEW_SHARE * len(evidence.labels))
    most_rows = rows_within(_MOST_CELLS, evidence.features)
    known = sampled(evidence.known, most_rows)
    to_predict = sampled(to_predict, most_rows)
    filled = FilledAttributes(evidence, known, to_predict)

    treatment = _treat_blanks(filled, known, to_predict, spares_columns=are_few and can_blank)
    is_left_out = treatment.is_left_out
    if not are_few and filled.unfinished().any():
        later = find_later_rows(evidence, to_predict, time)
        is_left_out = is_left_out | filled.unfinished(later.order.name if later else None)
    if not can_blank:
        is_left_out = is_left_out | treatment.is_blanked
    treatment = treatment._replace(is_left_out=is_left_out, is_blanked=treatment.is_blanked & ~is_left_out)
    if not (treatment.is_left_out | treatment.is_blanked).any():
        return Blanks(evidence, evidence)
    return _apply(treatment, filled, evidence, to_predict, np.random.default_rng(seed))


def _treat_blanks(filled: FilledAttributes, known: Ints, to_predict: Ints, *, spares_columns: bool) -> _Treatment:
    """Leave out what the rows to predict nearly never have, and blank what they have clearly less often.

    If it `spares_columns`, what would be left out is blanked in half of the known rows instead.
    """
    known_shares = filled.of(known).mean(axis=0)
    shares_to_predict = filled.of(to_predict).mean(axis=0)
    ratios = shares_to_predict / np.maximum(known_shares, TINY)
    is_clear = shares_differ(known_shares, len(known), shares_to_predict, len(to_predict), len(filled.names))
    is_absent = is_clear & (shares_to_predict < known_shares) & (ratios <= NEARLY_NEVER)

    is_rarer = is_clear & ~is_absent & (shares_to_predict < known_shares) & (ratios <= CLEARLY_RARER)
    is_far_more_often_blank = _TIMES_AS_BLANK * (1 - known_shares) <= 1 - shares_to_predict
    is_blanked = is_rarer & is_far_more_often_blank & ~filled.is_flag & ~filled.is_history

    is_spared = is_absent & spares_columns
    shares_to_blank = np.where(is_spared, _BLANKED_FOR_FEW, 1 - ratios)
    rates = shares_to_blank / np.maximum(1 - shares_to_predict, TINY)
    return _Treatment(is_absent & ~is_spared, is_blanked | is_spared, rates, bool(is_spared.any()))


def _apply(
    treatment: _Treatment, filled: FilledAttributes, evidence: Evidence, to_predict: Ints, random: np.random.Generator
) -> Blanks:
    """Leave out and blank what a treatment says, and warn of it.

    Each known row takes its blanks from one row to predict, its donor, so that columns that are blank together stay so.
    """
    known = evidence.known
    donor_positions = random.integers(len(to_predict), size=len(known))
    donors = to_predict[donor_positions]
    draws = random.random(len(known))
    in_to_predict = filled.of(to_predict)
    blanked = {}  # by name, whether each known row loses it
    for position in np.flatnonzero(treatment.is_blanked):
        donor_is_blank = in_to_predict[:, [position]].toarray().ravel()[donor_positions] == 0
        blanked[filled.names[position]] = donor_is_blank & (draws < treatment.blanking_rates[position])
    left_out = [filled.names[position] for position in np.flatnonzero(treatment.is_left_out)]
    _warn(left_out, list(blanked))

    is_kept = ~treatment.is_left_out[filled.attribute_of_feature]
    whole = evidence if is_kept.all() else evidence.only(np.flatnonzero(is_kept))
    features = _without_texts(_with_donors_cells(whole.features, known, donors, blanked), left_out)
    blanked_rows = None
    if treatment.spares_half:
        blanked_rows = np.zeros(len(evidence.labels), bool)
        blanked_rows[known] = draws < _BLANKED_FOR_FEW
    return Blanks(
        whole=whole,
        training=replace(whole, features=features, relations=_without_links(whole, left_out, blanked)),
        unlinked=tuple(name for name in evidence.paths if name in left_out),
        names=(*left_out, *blanked),
        blanked_rows=blanked_rows,
    )


def _without_texts(features: Features, names: Collection[str]) -> Features:
    kept = tuple(text for text in features.texts if text.attribute not in names)
    return features if len(kept) == len(features.texts) else replace(features, texts=kept)


def _with_donors_cells(features: Features, known: Ints, donors: Ints, blanked: Mapping[str, Mask]) -> Features:
    """For each attribute in `blanked`, give the known rows that it marks the cells of their donors."""
    if not blanked:
        return features
    numbers = features.numbers.copy()
    indicators = features.indicators
    texts = features.texts
    for attribute, is_blanked in blanked.items():
        source_of_row = np.arange(len(features))
        source_of_row[known[is_blanked]] = donors[is_blanked]
        for column, feature in enumerate(features.number_names):
            if feature.attribute == attribute:
                numbers[:, column] = numbers[source_of_row, column]
        is_of_attribute = np.array([feature.attribute == attribute for feature in features.indicator_names], float)
        if is_of_attribute.any():
            cells = indicators @ sparse.diags_array(is_of_attribute)
            indicators = sparse.csr_array(indicators - cells + cells[source_of_row])
        texts = tuple(text.take(source_of_row) if text.attribute == attribute else text for text in texts)
    indicators = indicators.sorted_indices()
    indicators.eliminate_zeros()
    return replace(features, numbers=numbers, indicators=indicators, texts=texts)


def _without_links(evidence: Evidence, left_out: Collection[str], blanked: Mapping[str, Mask]) -> tuple[Relation, ...]:
    """Return the relations with no neighbors along the paths that are left out, and none for the blanked rows."""
    relations = list(evidence.relations)
    for name, positions in evidence.paths.items():
        if name in blanked:
            rows = evidence.known[blanked[name]]
        elif name in left_out:
            rows = np.arange(len(evidence.labels))
        else:
            continue
        for position in positions:
            relations[position] = _without_neighbors(relations[position], rows)
    return tuple(relations)


def _without_neighbors(relation: Relation, rows: Ints) -> Relation:
    """Take some rows' neighbors from them. Along a listed path, those rows stay the neighbors of others."""
    is_kept = np.ones(relation.matrix.shape[0])
    is_kept[rows] = 0
    matrix = sparse.csr_array(sparse.diags_array(is_kept) @ relation.matrix).sorted_indices()
    matrix.eliminate_zeros()
    return replace(relation, matrix=matrix)


def _warn(left_out: Sequence[str], blanked: Sequence[str]) -> None:
    undo = f"If that is mistaken, {option('split', 'kfold')} turns it off."
    if left_out:
        names = listed(plain_names(left_out))
        log.warn(f"Not learned from, as blank, a placeholder or unfinished in the rows to predict: {names}. {undo}")
    if blanked:
        names = listed(plain_names(blanked))
        log.warn(f"Some rows to predict lack {names}, so a part of the known rows is learned from without it. {undo}")
