"""Attribute a stack's predictions to its base models."""

import numpy as np
from scipy import sparse

from relpipe._analysis.reasons import ensembles  # noqa: F401  (it registers itself)
from relpipe._analysis.reasons.boosters import credit_inputs
from relpipe._analysis.reasons.contributions import ITS_CLASS, Contributions
from relpipe._analysis.reasons.learners import credit_content
from relpipe._analysis.reasons.texts import credit_words
from relpipe._core.evidence import Floats, Ints
from relpipe._methods.stacked.base_models import BaseModel, BaseScores
from relpipe._methods.stacked.base_models.attributes import AttributeRidge, is_of_own_attributes
from relpipe._methods.stacked.base_models.texts import Grams
from relpipe._methods.stacked.boosting import BoosterInputs, Boosters
from relpipe._methods.stacked.inputs import FoldInputs
from relpipe._methods.stacked.model import Stacked


def credit_stack(stack: Stacked, contributions: Contributions) -> None:
    """Record what each base model contributes, through the last blend and through the boosters."""
    blend = stack.stages[-1].blend
    inputs = stack.inputs_of(contributions.evidence)
    outputs = stack.outputs(inputs)
    unit_scores = np.eye(len(stack.prior), dtype=np.float32)
    for position, (model, output) in enumerate(zip(stack.base_models, outputs, strict=True)):
        if output is not None and blend.uses(position):
            direction = contributions.direction @ blend.part(position, unit_scores).T
            _credit_base_model(model, output, inputs, direction, contributions)
    if stack.learner:
        credit_content(stack.learner.model, contributions, blend.weights[-1] * contributions.direction)
    if stack.boosters:
        _credit_boosters(stack.boosters, BoosterInputs(inputs, stack.base_models, outputs), inputs, contributions)


def _credit_base_model(
    model: BaseModel, output: BaseScores, inputs: FoldInputs, direction: Floats, contributions: Contributions
) -> None:
    """Record a base model's part of the blend. `direction` says how much each of its scores does for a prediction."""
    hidden = inputs.evidence.hidden
    scores = inputs.population.fetch(output.scores[:, 0], np.arange(len(inputs.evidence.labels)))
    match model:
        case AttributeRidge(weights=np.ndarray() as weights) if is_of_own_attributes(model):
            content = inputs.population.fetch(inputs.content, hidden)
            contributions.add_linear(content, weights[:, 0], _features_of_content(inputs), direction)
        case AttributeRidge(relation=None, vector=int(vector)):
            credit = ((scores[hidden] - scores.mean(axis=0)) * direction).sum(axis=1, keepdims=True)
            contributions.add_features(credit, inputs.vectors[vector].numbers[:1])  # any number stands for its vector
        case Grams():
            credit_words(model, contributions, direction, scores[hidden])
        case _:
            _add_in_its_words(model, scores[hidden] * direction, contributions)


def _credit_boosters(
    boosters: Boosters, booster_inputs: BoosterInputs, inputs: FoldInputs, contributions: Contributions
) -> None:
    """Record what each block of the boosters' columns contributes, under the base model that it comes from."""
    hidden = inputs.evidence.hidden
    columns = booster_inputs.matrix(hidden, np.zeros(len(hidden), np.intp))
    direction = contributions.direction / len(boosters.boosters)
    if len(inputs.prior) == 2:  # a booster then has one score, that of the second class
        direction = direction[:, 1:]
    credit = sum(credit_inputs(booster, columns, direction) for booster in boosters.boosters)
    for plane in boosters.planes:
        credit = credit + sparse.csr_array(plane.terms(columns) * direction)
    start = 0
    for source, values in [*booster_inputs.fixed, *booster_inputs.by_fold]:
        end = start + values.shape[-1]
        if is_of_own_attributes(source):
            contributions.add_features(credit[:, start:end], _features_of_content(inputs)[inputs.scaling.plain])
        else:
            _add_in_its_words(source, credit[:, start:end].toarray(), contributions)
        start = end


def _features_of_content(inputs: FoldInputs) -> Ints:
    """Return for each column of the content matrix the position of its feature."""
    first_indicator = len(inputs.evidence.features.number_names)
    return np.concatenate([inputs.scaling.numbers, first_indicator + inputs.scaling.indicators])


def _add_in_its_words(model: BaseModel, credit: Floats, contributions: Contributions) -> None:
    """Record a base model's contribution under its own reason, or under the neighbors whose labels it reads."""
    relation = None if model.relation is None else contributions.evidence.relations[model.relation]
    neighbors = "" if relation is None else contributions.wording.neighbors(relation)
    phrase = model.reason(neighbors, ITS_CLASS)
    if isinstance(model, Grams):
        phrase = str(phrase).replace(model.attribute, contributions.wording.text(model.attribute), 1)
    if phrase is not None:
        contributions.add_phrase(phrase, credit.sum(axis=1))
        return
    assert relation is not None
    if credit.shape != contributions.direction.shape:  # the one column of two classes goes to the predicted one
        credit = credit * contributions.direction.clip(min=0)
    contributions.add_neighbors(relation, credit)
