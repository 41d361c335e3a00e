"""What each view of a stack contributes, through the last blend and through the boosters."""

from functools import reduce
from operator import add

import numpy as np

from relpipe._analysis.reasons.boosters import credit_inputs
from relpipe._analysis.reasons.contributions import ITS_CLASS, Contributions
from relpipe._analysis.reasons.learners import NeighborInputs, credit_model
from relpipe._core.evidence import Floats
from relpipe._methods.stacked.model import Stacked, columns
from relpipe._methods.stacked.views import Attributes, FoldInputs, View


def credit_stack(method: Stacked, contributions: Contributions) -> None:
    evidence, blend, recipe = contributions.evidence, method.stages[-1].blend, method.recipe
    folded = FoldInputs(evidence, recipe, method.prior, method.relations, [evidence.known[:0]])
    scored, hidden = method.score(folded), evidence.hidden
    features = np.concatenate([recipe.numbers, len(contributions.features.number_names) + recipe.indicators])
    for at, (view, found) in enumerate(zip(method.views, scored, strict=True)):
        if found is None or not blend.uses(at):
            continue
        direction = contributions.direction @ blend.part(at, np.eye(len(method.prior), dtype=np.float32)).T
        if isinstance(view, Attributes) and view.weights is not None and _is_own(view):
            contributions.add_linear(folded.content[hidden], view.weights[:, 0], features, direction)
        else:
            _add(contributions, view, found.scores[hidden, 0] * direction)
    if method.learner:
        credit_model(
            method.learner.model, contributions, NeighborInputs.alone(blend.weights[-1] * contributions.direction)
        )
    if method.boosters:
        blocks, boosters = columns(folded, method.views, scored), method.boosters.boosters
        inputs = blocks.of(hidden, np.zeros(len(hidden), np.intp))
        direction = contributions.direction if len(method.prior) > 2 else contributions.direction[:, 1:]
        credit, start = reduce(add, (credit_inputs(each, inputs, direction / len(boosters)) for each in boosters)), 0
        for view, values in [*blocks.fixed, *blocks.by_fold]:
            part = credit[:, start : (start := start + values.shape[-1])]
            if _is_own(view):
                contributions.add_features(part, features[recipe.plain])
            else:
                _add(contributions, view, part.toarray())


def _is_own(view: View) -> bool:
    return isinstance(view, Attributes) and view.relation is None and not view.of_degrees


def _add(contributions: Contributions, view: View, credit: Floats) -> None:
    """`credit` has a column for each class, or one for both of two, if the view is of the neighbors' classes."""
    if view.relation is None:
        contributions.add_phrase("how many neighbors it has", credit.sum(axis=1))
        return
    relation = contributions.evidence.relations[view.relation]
    who = contributions.wording.neighbors(relation)
    if isinstance(view, Attributes):
        contributions.add_phrase(f"the attributes of {who} point to {ITS_CLASS}", credit.sum(axis=1))
    elif view.reach != "near":
        contributions.add_phrase(f"the wider circle of {who} points to {ITS_CLASS}", credit.sum(axis=1))
    else:
        contributions.add_neighbors(
            relation, credit if credit.shape[1] > 1 else credit * contributions.direction.clip(min=0)
        )
