"""Attribute the predictions of the learner of history to its features."""

import numpy as np

from relpipe._analysis.reasons.boosters import credit_inputs
from relpipe._analysis.reasons.contributions import Contributions
from relpipe._analysis.reasons.learners import NeighborInputs, credit_model
from relpipe._core import parallel
from relpipe._core.evidence import Floats, Ints
from relpipe._learners.ensemble import Ensemble
from relpipe._learners.scaling import group_numbers

_BLOCK_CELLS = 5_000_000


@credit_model.register
def credit_ensemble(model: Ensemble, contributions: Contributions, inputs: NeighborInputs) -> None:
    """Record both parts' contributions. A statistic over many spans is one reason, named by the strongest."""
    features, quantiles = contributions.features, model.quantiles
    direction = (
        inputs.direction[:, model.present[len(model.present) == 2 :]] if len(model.present) else inputs.direction
    )
    columns = np.concatenate([np.arange(len(features.number_names)), len(features.number_names) + quantiles.indicators])
    groups = group_numbers([contributions.wording.subject(features.names[at]) for at in columns])
    blocks = []
    for rows in parallel.blocks(len(features), _BLOCK_CELLS // len(columns) + 1):
        values = quantiles.inputs(features.take(np.arange(len(features))[rows]))
        linear = quantiles.ranked(values) * (direction[rows] @ model.weights.T)
        trees = credit_inputs(model.booster, values, model.tree_share * direction[rows]).toarray()
        blocks.append(_pooled(trees + linear.reshape(len(values), -1, len(columns)).sum(axis=1), groups))
    contributions.add_features(np.vstack(blocks), columns)


def _pooled(credit: Floats, groups: Ints) -> Floats:
    """Give all of a group's credit to its largest member, in each row."""
    result = np.zeros(credit.shape, np.float32)
    for members in (np.flatnonzero(groups == group) for group in np.unique(groups)):
        result[np.arange(len(credit)), members[credit[:, members].argmax(axis=1)]] = credit[:, members].sum(axis=1)
    return result
