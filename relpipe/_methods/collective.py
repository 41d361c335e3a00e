"""The two models that iterative methods share: a local one for the start, and one that also sees the neighbors.

Trained on known neighbors alone and then run with every neighbor filled in, the second model would meet counts that
it never saw; on a dense graph the larger class then takes over all rows. Three things prevent that:

1. It is trained as it is run: with the hidden neighbors filled in by the local model.
2. Where few labels are known, a guessed neighbor counts for less than a known one.
3. Guesses passed to neighbors keep the class shares that the model expects, which picking each row's likeliest
   class would not. A row's own probabilities are never adjusted.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import sparse

from relpipe._core.errors import DataError
from relpipe._core.evidence import Evidence, Floats, Ints, Links, Memberships, Relation
from relpipe._core.names import option, quoted
from relpipe._core.options import MethodOptions
from relpipe._graph.neighbors import aggregated, label_totals
from relpipe._learners import find_learner
from relpipe._learners.base import Classifier, Examples, column_support, describe
from relpipe._methods import ic
from relpipe._methods.balance import balanced_labels
from relpipe._methods.fitted import Fitted
from relpipe._methods.relevance import relevant_relations
from relpipe._methods.sweeper import Sweeper

_MOST_WALKS = 100_000_000
_LARGE_ENTITY = 50


@dataclass(frozen=True)
class Start:
    """The state of the hidden rows when inference begins."""

    content: Floats  # the local model's beliefs
    labels: Ints  # guessed from those beliefs
    beliefs: Floats  # from content and neighbors, with those labels filled in
    sweeper: Sweeper


@dataclass(frozen=True)
class Collective:
    """A content-only model, and a relational model that also reads neighbors along the `followed` relations."""

    local: ic.Independent
    relational: Classifier
    followed: tuple[int, ...]
    far: bool  # whether rows two links away are neighbors too
    aggregate: str
    seed: int

    def start(self, evidence: Evidence) -> Start:
        """Guess the hidden labels from content, and prepare the sweeps that will revise them."""
        content = self.local.infer(evidence)
        labels = balanced_labels(content, self.seed)
        relations = relations_of(evidence, self.followed, self.far)
        conditional = self.relational.given(evidence.features.take(evidence.hidden))
        neighbors = neighbor_inputs(evidence, relations, labels, evidence.hidden, self.aggregate)
        sweeper = Sweeper(evidence, relations, self.aggregate, conditional, _trust(evidence))
        return Start(content, labels, conditional(np.arange(len(labels)), neighbors), sweeper)


@dataclass(frozen=True)
class Method(Fitted):
    """The base of the collective methods, which share their models and differ in the schedule of `infer`."""

    models: Collective

    def describe(self) -> list[str]:
        return describe(self.models.relational)


def fit(evidence: Evidence, options: MethodOptions, local: ic.Independent | None = None) -> Collective:
    """Fit the local model unless it is given, and then the relational one with hidden neighbors guessed by it."""
    aggregate = options.aggregate or "count"
    local = local or ic.fit(evidence, options)
    followed, far = relevant_relations(evidence), options.hops > 1
    relational = local.model
    if followed:
        relations, known = relations_of(evidence, followed, far), evidence.known
        guesses = balanced_labels(local.infer(evidence), options.seed) if len(evidence.hidden) else evidence.hidden
        neighbors = neighbor_inputs(evidence, relations, guesses, known, aggregate)
        features, names = evidence.features.take(known), tuple(relation.name for relation in relations)
        examples = Examples(features, evidence.labels[known], evidence.classes, neighbors, names, aggregate)
        relabeled = partial(_relabeled, relations, _beliefs(evidence, guesses), known, aggregate)
        relational = find_learner(options.learner)(replace(examples, relabeled=relabeled), options.seed)
    return Collective(local, relational, followed, far, aggregate, options.seed)


def _trust(evidence: Evidence) -> float:
    return trust(len(evidence.known), len(evidence.hidden))


def trust(known: int, hidden: int) -> float:
    """Return the weight of a guessed neighbor's label, where a known one has weight 1."""
    return min(1.0, float(np.sqrt(known / max(hidden, 1)))) or 1.0


def neighbor_inputs(evidence: Evidence, relations: list[Relation], guesses: Ints, rows: Ints, aggregate: str) -> Floats:
    """Return the neighbor aggregates of these rows, with `guesses` as down-weighted labels of the hidden rows."""
    return aggregated(label_totals(relations, _beliefs(evidence, guesses), rows), aggregate)


def _beliefs(evidence: Evidence, guesses: Ints) -> Floats:
    beliefs = evidence.one_hot()
    beliefs[evidence.hidden, guesses] = _trust(evidence)
    return beliefs


def _relabeled(
    relations: list[Relation], beliefs: Floats, rows: Ints, aggregate: str, random: np.random.Generator
) -> Floats:
    """Return the neighbor aggregates of some rows once all labels are shuffled, for a randomization test.

    A member of a large entity sees its total less its own label, so a cut just below that total gives the label away.
    The shuffled totals keep that flaw, so that it does not pass for signal.
    """
    shuffled = beliefs[random.permutation(len(beliefs))]
    totals = label_totals(relations, shuffled, rows)
    for at, relation in enumerate(relations):
        if isinstance(relation, Memberships) and relation.times is None:
            own = relation.matrix.power(2) @ (column_support(relation.matrix) >= _LARGE_ENTITY)
            totals[:, at] += (own[:, None] * (shuffled - beliefs))[rows]
    return aggregated(np.maximum(totals, 0), aggregate)


def relations_of(evidence: Evidence, followed: tuple[int, ...], far: bool) -> list[Relation]:
    """Return the followed relations and, with `far`, a two-hop relation for each undirected one."""
    near = [evidence.relations[at] for at in followed]
    return near + [_two_away(each) for each in near if far and isinstance(each, Links) and each.direction == "both"]


def _two_away(links: Links) -> Links:
    """Link the rows that are exactly two links apart."""
    one = links.matrix.sign()
    if (walks := one.sum(axis=0) @ one.sum(axis=1)) > _MOST_WALKS:
        raise DataError(
            f"{quoted(links.name)} has {walks:,.0f} walks of two links, past the limit of {_MOST_WALKS:,}. "
            f"Leave out {option('hops')}."
        )
    two = (one @ one).sign()
    two = two - two.multiply(one + sparse.eye_array(one.shape[0]))
    two.eliminate_zeros()
    two.sort_indices()
    return Links(f"{links.name} twice", two)
