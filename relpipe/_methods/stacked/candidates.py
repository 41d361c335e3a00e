"""Which relations a stack uses, and which base models it tries along them.

To add a base model, write a function that proposes it, and put that in `OF_CONTENT` or `OF_LABELS`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from relpipe._core.evidence import Evidence, Objective
from relpipe._core.evidence.population import population_of
from relpipe._methods.relevance import relevant_relations
from relpipe._methods.stacked import budget
from relpipe._methods.stacked.base_models import BaseModel
from relpipe._methods.stacked.base_models.attributes import AttributeRidge
from relpipe._methods.stacked.base_models.labels import LatestLabels, NeighborBeliefs, NeighborClasses
from relpipe._methods.stacked.base_models.values import NeighborValues
from relpipe._methods.stacked.inputs import FoldInputs
from relpipe._methods.stacked.objectives import objective_of

_ROWS_FOR_DIRECTIONS = 50  # known rows for each class, from which each direction of a path gets base models too

# Imagined neighbors, which pull the mean of a few real neighbors toward zero:
_IMAGINED_NEAR = 1.0  # of the values one hop away
_IMAGINED_FAR = 0.05  # two hops away, where all real neighbors weigh at most 1 together
_IMAGINED_FOR_RESIDUALS = (0.5, 8.0)  # a weak and a strong pull, between which the blend can find any other


@dataclass(frozen=True)
class StackRelations:
    """The relations that a stack looks along, by their positions in the evidence."""

    followed: tuple[int, ...]  # those that every method follows
    used: tuple[int, ...]  # those, and single directions of a path where labels are ample
    direct_paths: tuple[int, ...]  # those used that are a whole direct path. Only they are walked past one hop
    link_count: int  # of the followed ones
    affords_only_cheap_models: bool
    history_covers_entities: bool  # whether history is learned from, which already sums up the rows that share one

    @classmethod
    def of(cls, evidence: Evidence, *, learns_from_history: bool) -> StackRelations:
        followed = tuple(relevant_relations(evidence))
        link_count = sum(map(population_of(evidence).size, followed))
        affords_only_cheap_models = link_count > objective_of(evidence).most_links
        has_ample_labels = len(evidence.known) >= _ROWS_FOR_DIRECTIONS * len(evidence.classes)
        used = set(followed)
        if has_ample_labels and not affords_only_cheap_models:
            used.update(_single_directions(evidence))
        direct_paths = tuple(
            relation
            for relation, kind in enumerate(evidence.kinds)
            if relation in used and kind.direct and kind.is_path
        )
        return cls(
            followed, tuple(sorted(used)), direct_paths, link_count, affords_only_cheap_models, learns_from_history
        )

    def is_cheap(self, model: BaseModel) -> bool:
        """Return whether a base model takes at most one hop, along a relation that is followed anyway."""
        return model.relation is None or (model.relation in self.followed and model.reach == "near")


def _single_directions(evidence: Evidence) -> Iterator[int]:
    """Yield each direction of a path that has fewer links than both of its directions together."""
    size = population_of(evidence).size
    for both_ways, *directions in evidence.paths.values():
        yield from (direction for direction in directions if size(direction) < size(both_ways))


Proposer = Callable[[FoldInputs, StackRelations], Iterator[BaseModel]]


def _attributes(inputs: FoldInputs, relations: StackRelations) -> Iterator[BaseModel]:
    """Propose ridge models of the ordinary attributes."""
    if inputs.content.shape[1]:
        yield from _ridges_at_every_reach(inputs, relations)


def _long_vectors(inputs: FoldInputs, relations: StackRelations) -> Iterator[BaseModel]:
    """Propose the same ridge models for each long vector by itself."""
    for vector in range(len(inputs.vectors)):
        for model in _ridges_at_every_reach(inputs, relations):
            yield replace(model, vector=vector)


def _ridges_at_every_reach(inputs: FoldInputs, relations: StackRelations) -> Iterator[AttributeRidge]:
    evidence = inputs.evidence
    if budget.has_many_classes(evidence):  # the neighbors' beliefs then stand in for their attributes
        yield AttributeRidge(None, "own")
        return
    for relation in relations.direct_paths:
        yield AttributeRidge(relation, "around")
        yield AttributeRidge(relation, "far")
    yield AttributeRidge(None, "own")
    for relation in relations.used:
        is_in_history = relations.history_covers_entities and not evidence.relations[relation].direct
        if not is_in_history:
            yield AttributeRidge(relation, "near")


def _degrees(inputs: FoldInputs, relations: StackRelations) -> Iterator[BaseModel]:
    """Propose a ridge model of how many neighbors a row has."""
    if relations.used:
        yield AttributeRidge(None, "own", of_degrees=True)


def _latest_labels(inputs: FoldInputs, relations: StackRelations) -> Iterator[BaseModel]:
    """Propose the latest earlier label of each shared entity whose members have times."""
    for relation in relations.used:
        if inputs.population.is_timed(relation):
            yield LatestLabels(relation)


def _neighbor_classes(inputs: FoldInputs, relations: StackRelations) -> Iterator[BaseModel]:
    """Propose the known classes one hop away and, along the direct paths, further away."""
    for relation in relations.used:
        yield NeighborClasses(relation, "near")
    for relation in relations.direct_paths:
        yield NeighborClasses(relation, "far")
        yield NeighborBeliefs(relation, "around")


def _neighbor_values(inputs: FoldInputs, relations: StackRelations) -> Iterator[BaseModel]:
    """Propose the known numbers and their residuals one hop away and, along the direct paths, further away."""
    for relation in relations.used:
        yield NeighborValues(relation, "near", of_residuals=False, imagined_neighbors=_IMAGINED_NEAR)
    for relation in relations.followed:
        for imagined in _IMAGINED_FOR_RESIDUALS:
            yield NeighborValues(relation, "near", of_residuals=True, imagined_neighbors=imagined)
    for relation in relations.direct_paths:
        yield NeighborValues(relation, "far", of_residuals=False, imagined_neighbors=_IMAGINED_FAR)
        yield NeighborValues(relation, "around", of_residuals=True)


def neighbor_beliefs(inputs: FoldInputs, relations: StackRelations) -> Iterator[BaseModel]:
    """Propose the neighbors' mean belief along each followed relation."""
    for relation in relations.followed:
        yield NeighborBeliefs(relation, "near")


# The first stage, which reads no beliefs.
OF_CONTENT: list[Proposer] = [_attributes, _long_vectors, _degrees]
# The second stage, which reads labels and the first stage's beliefs.
OF_LABELS: dict[Objective, list[Proposer]] = {
    "classes": [_latest_labels, _neighbor_classes, neighbor_beliefs],
    "numbers": [_latest_labels, _neighbor_values, neighbor_beliefs],
}


def of_content(inputs: FoldInputs, relations: StackRelations) -> list[BaseModel]:
    """Return the base models of the first stage."""
    return [model for propose in OF_CONTENT for model in propose(inputs, relations)]


def of_labels(inputs: FoldInputs, relations: StackRelations) -> list[BaseModel]:
    """Return the base models of the second stage."""
    return [model for propose in OF_LABELS[inputs.evidence.target.objective] for model in propose(inputs, relations)]
