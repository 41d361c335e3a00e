"""Build a stack stage by stage, keeping only what lowers the loss on the held-out rows."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from relpipe._core import log, parallel
from relpipe._core.evidence import Evidence, Floats, Ints, Mask
from relpipe._core.evidence.folds import Fold
from relpipe._core.evidence.population import population_of
from relpipe._core.options import MethodOptions
from relpipe._graph.deferred import kept
from relpipe._learners import ENSEMBLE, learner_name
from relpipe._learners.base import column_support
from relpipe._methods import ic
from relpipe._methods.relevance import relevant_relations
from relpipe._methods.stacked import blending, budget
from relpipe._methods.stacked.content import ContentScaling
from relpipe._methods.stacked.inputs import FoldInputs, ViewScores
from relpipe._methods.stacked.model import Stacked, Stage
from relpipe._methods.stacked.objectives import objective_for
from relpipe._methods.stacked.texts import text_views
from relpipe._methods.stacked.views import Attributes, Beliefs, Latest, OfContent, View, is_own, total
from relpipe._validation.folds import stratified_folds
from relpipe._validation.validated import Validated

if TYPE_CHECKING:
    from relpipe._methods.stacked.boosting import Boosters

_ROWS_FOR_DIRECTIONS = 50  # known, for each class
_FURTHER_ROUNDS = 2
_MOST_LINKS_FOR_NUMBERS = 10_000_000  # past which only the cheap views run, since a number is hardly ever solved
# Shares of the classes' entropy, or of a number's variance:
_WORTHWHILE, _SOLVED = 0.002, 0.01
_LEAST_BOOSTED, _ENOUGH_BOOSTED = 100, 5000  # rows to train on, and to stop on
_MOST_BOOSTED_CELLS = 400_000  # rows times classes
_TREES_OF_A_BOOSTER = 250  # for a number: where fewer can be afforded, there are fewer boosters
_LEAST_Z, _CLEAR_Z, _SURE_Z = 1.0, 2.0, 3.0
_FEW_INDICATORS = 200
_MEASURED = 5000  # rows, on which the size of a view is measured


class Training:
    """A stack being trained. `rows` are the held-out known rows, and `scores` their scores from the stack so far."""

    def __init__(self, evidence: Evidence, options: MethodOptions) -> None:
        self._evidence, self._options = evidence, options
        self._prior = evidence.outputs(evidence.known).mean(axis=0).astype(np.float32)
        self._objective = objective_for(self._prior)
        self._whole_loss = self._objective.loss_of_prior(evidence)
        self.folds = budget.folds(evidence, options.seed)
        self.rows = np.concatenate([fold.tested for fold in self.folds])
        self._fold_of = np.repeat(np.arange(len(self.folds)), [len(fold.tested) for fold in self.folds])
        self.tested = Validated.of(evidence, self.folds, np.tile(self._prior, (len(self.rows), 1)))
        # Weights that only mirror a shift in some column cost a model more in noise than they gain it.
        self._truth, self._weights = self.tested.truth, self.tested.weights ** (evidence.holdout.split != "kfold")
        self._for_learner = budget.for_learner(evidence) if options.learner is None else evidence
        self._independent: dict[str | None, Floats] = {}
        self._has_history, self._is_alone = ic.learners_to_try(evidence, options) == [ENSEMBLE], False

        size, self._followed = population_of(evidence).size, relevant_relations(evidence)
        self._links = sum(map(size, self._followed))
        self._only_cheap = evidence.values is not None and self._links > _MOST_LINKS_FOR_NUMBERS
        ample = len(evidence.known) >= _ROWS_FOR_DIRECTIONS * len(evidence.classes) and not self._only_cheap
        one_way = [at for both, *ways in evidence.paths.values() for at in ways if ample and size(at) < size(both)]
        used = tuple(sorted({*self._followed, *one_way}))
        scaling, vectors = ContentScaling.of(evidence.features), ContentScaling.of_vectors(evidence.features)
        self._data = FoldInputs(evidence, scaling, self._prior, used, self.folds, vectors)
        self._undirected = [at for at, kind in enumerate(evidence.kinds) if at in used and kind.direct and kind.is_path]
        self._stages: list[Stage] = []
        self._views: list[View] = []  # of all stages
        self._outputs: list[ViewScores] = []
        self._held: list[Floats] = []  # each view's scores of the held-out rows, as is the next
        self._sizes: list[float] = []
        self._crossed: list[int] = []
        self.scores: Floats = np.zeros((len(self.rows), len(self._prior)))

    def model(self) -> Stacked:
        """Train all stages, and return the fitted stack."""
        used, followed = self._data.relations, self._followed
        if self._has_history and not used and self._ensemble_sees_all():
            return self._ensemble_alone(None)
        with log.working("Stacking"):
            of_attributes, of_labels = self._candidate_views()
            if self._links > budget.MANY_LINKS:  # the cheap views go first, and may be enough

                def is_cheap(view: View) -> bool:
                    return view.relation is None or (view.relation in followed and view.reach == "near")

                self._add_stages(*(list(filter(is_cheap, views)) for views in (of_attributes, of_labels)))
                if not (self.solved or self._only_cheap):
                    rest = [view for view in of_labels if isinstance(view, Beliefs) or not is_cheap(view)]
                    self._add_stages([view for view in of_attributes if not is_cheap(view)], rest)
            else:
                self._add_stages(of_attributes, of_labels)
            self._add_texts([view for view in of_labels if isinstance(view, Beliefs) and not self._only_cheap])
            boosts = self._options.boosts and (bool(self._undirected) or not self._has_history)
            boosts = boosts and budget.can_boost(self._evidence, with_links=bool(used))
            learner, boosters = self._add_learner(), self._boost() if boosts else None
        if self._has_history and len(self.rows) and not self.solved and not self._beats_the_ensemble():
            return self._ensemble_alone(learner)
        last = slice(len(self.folds), None)
        stages = tuple(
            replace(stage, views=tuple(it.keeping(last) if isinstance(it, OfContent) else it for it in stage.views))
            for stage in self._stages
        )
        return Stacked(self._data.recipe, self._prior, used, stages, learner, boosters, self._data.vectors)

    def _ensemble_sees_all(self) -> bool:
        """Return whether there are no tokens, rare values or vectors enough to need a linear view of their own."""
        rare = np.count_nonzero(column_support(self._evidence.features.indicators) > 1)
        return bool(rare <= _FEW_INDICATORS) and not self._data.vectors

    def _beats_the_ensemble(self) -> bool:
        """Return whether the stack is surely better than the learner of history alone, which bears change better."""
        target, found = self._evidence.target, self.tested
        alone, stacked = (target.losses(found.truth, it) for it in (self.independent(ENSEMBLE), self.validated()))
        gains = found.by_cluster(alone - stacked)
        return bool(gains.sum() > _CLEAR_Z * np.linalg.norm(gains))

    def _ensemble_alone(self, fitted: ic.Independent | None) -> Stacked:
        """Return a stack of no views, which passes on what the learner of history predicts."""
        self._is_alone, bias = True, self._prior if len(self._prior) == 1 else np.log(self._prior + 1e-12)
        with log.working("Learning from history"):
            fitted = fitted or self._fit_with_folds(ENSEMBLE)
        stage = Stage((), blending.Blend(np.ones(1), {}, bias.astype(np.float64)))
        return Stacked(self._data.recipe, self._prior, (), (stage,), fitted, None)

    def _fit_with_folds(self, learner: object) -> ic.Independent:
        """Fit a learner on all known rows, side by side with its fits for the folds."""
        folds, options = [fold for fold in self.folds if len(fold.tested)], replace(self._options, learner=learner)

        def work(fold: Fold | None) -> Any:
            fitted = ic.fit(self._evidence.hiding(fold.hidden) if fold else self._evidence, options)
            return fitted.predict(self._evidence, fold.tested) if fold else fitted

        with _quiet_learners():
            whole, *held = parallel.each(work, [None, *([] if learner_name(learner) in self._independent else folds)])
        if held:
            self._independent[learner_name(learner)] = np.concatenate(held)
        return cast(ic.Independent, whole)

    @property
    def solved(self) -> bool:
        """Whether the held-out loss is so low that further stages would not be worth their time."""
        return (
            not self._is_alone
            and len(self.rows) >= budget.LEAST_ROWS
            and self._loss(self.scores) < _SOLVED * self._whole_loss
        )

    @property
    def affords_ic(self) -> bool:
        """Whether its content learner reads all features, and so is the one of `ic`."""
        return self._for_learner is self._evidence

    def validated(self) -> Floats:
        """Return the predictions for the held-out rows.

        A blend overfits when these are few, or come in groups or periods. It is then refitted without each fold.
        """
        if self._is_alone:
            return self.independent(ENSEMBLE)
        scores = self.scores.astype(np.float64)
        if len(self.rows) < budget.LEAST_ROWS or self._evidence.holdout.folds:
            scores -= self._stages[-1].blend.scores(self._held, scores.shape)
            for mine in (self._fold_of == at for at in range(len(self.folds))):
                blend = self._blend(self._held, self._sizes, self._crossed, ~np.isin(self.rows, self.rows[mine]))
                scores[mine] += blend.scores([view[mine] for view in self._held], scores[mine].shape)
        return self._objective.predictions(scores)

    def independent(self, learner: object) -> Floats:
        """Return the out-of-fold probabilities that `ic` gives the held-out rows."""

        def predict(fold: Fold) -> Floats:
            fitted = ic.fit(self._for_learner.hiding(fold.hidden), replace(self._options, learner=learner))
            return fitted.predict(self._evidence, fold.tested)

        if (key := learner_name(learner)) not in self._independent:
            with _quiet_learners():
                self._independent[key] = np.concatenate(parallel.each(predict, self.folds))
        return self._independent[key]

    @property
    def content_follows_links(self) -> bool:
        """Whether linked rows get similar scores from their own attributes, a test that needs very few labels."""
        for view, output in zip(self._views, self._outputs, strict=True):
            if is_own(view):
                at, sample = self._data.rows.at, np.arange(len(self._evidence.labels))
                own = output.scores[:, 0] - at(output.scores[:, 0], sample).mean(axis=0)
                around = (self._data.walk(relation).averaged("near", own) for relation in self._undirected)
                alike = (at(total(own * it), sample) for it in around)
                return any(products.sum() > _SURE_Z * np.sqrt(2 * np.square(products).sum()) for products in alike)
        return False

    def _candidate_views(self) -> tuple[list[View], list[View]]:
        """Return the views of attributes, and the views of labels and beliefs."""
        data, undirected = self._data, self._undirected
        views: list[View] = []
        # History already sums up the rows that share an entity.
        averaged = [at for at in data.relations if not self._has_history or self._evidence.relations[at].direct]
        of_each = [view for at in undirected for view in (Attributes(at, "around"), Attributes(at, "far"))]
        of_each += [Attributes(None, "own"), *(Attributes(at, "near") for at in averaged)]
        if data.content.shape[1]:
            views += of_each
        views += [replace(view, vector=vector) for vector in range(len(data.vectors)) for view in of_each]
        if budget.has_many_classes(self._evidence):  # the neighbors' beliefs then stand in for their attributes
            views = [view for view in views if view.relation is None]
        if data.relations:
            views.append(Attributes(None, "own", of_degrees=True))
        _ = data.visible, data.relations and data.degrees  # once, before threads ask for them
        timed = [at for at in data.relations if data.rows.is_timed(at)]
        return views, [
            *(Latest(at) for at in timed),
            *self._objective.label_views(data.relations, self._followed, undirected),
            *(Beliefs(at, "near") for at in self._followed),
        ]

    def _add_stages(self, of_attributes: Sequence[View], of_labels: Sequence[View]) -> None:
        """Add a stage for each list of views, then further rounds of beliefs.

        After the first stages, a stage is kept only if it lowers the loss.
        """
        later = bool(self._stages)
        fitted = self._data.rows.each(
            lambda it: it.fitted(self._data) if isinstance(it, Attributes) else it, of_attributes
        )
        self._add(fitted, if_better=later)
        if of_labels:
            self._add(of_labels, if_better=later)
        for _ in range(_FURTHER_ROUNDS if self._followed else 0):
            if not self._add([Beliefs(at, "near") for at in self._followed], if_better=True) or self.solved:
                break

    def _add_texts(self, of_beliefs: Sequence[View]) -> None:
        """Add the views of n-grams if they tell more than all else has, and pass what they tell to the neighbors."""
        views = [] if self.solved else list(text_views(self._evidence, self.folds))
        if views and self._add(views, if_better=True) and of_beliefs:
            self._add(of_beliefs, if_better=True)

    def _add(self, views: Sequence[View], *, if_better: bool = False) -> bool:
        """Add a stage of these views, with `if_better` only if it lowers the loss. Return whether it was added."""
        data, places = self._data, np.arange(len(self.rows))
        beliefs = kept(self._stages[-1].beliefs(data, self._outputs)) if self._stages else self._prior
        outputs = data.rows.each(lambda view: view.score(data, beliefs), views)
        held = [*self._held, *(data.rows.at(it.scores, self.rows)[places, self._fold_of] for it in outputs)]
        spaced = np.arange(0, len(self._evidence.labels), len(self._evidence.labels) // _MEASURED + 1)
        sizes = [*self._sizes, *(self._objective.size(data.rows.at(it.scores, spaced)) for it in outputs)]
        near = [at for at, view in enumerate(views) if not isinstance(view, Attributes) and view.reach == "near"]
        crossed = self._crossed + [len(self._views) + at for at in near]
        blend = self._blend(held, sizes, crossed)
        scores = blend.scores(held, self.scores.shape)
        if if_better and not self._improves(scores):
            return False
        self._stages.append(Stage(tuple(views), blend))
        self._views += views
        self._outputs += outputs
        self._held, self._sizes, self._crossed, self.scores = held, sizes, crossed, scores
        return True

    def _blend(
        self, held: Sequence[Floats], sizes: Sequence[float], crossed: Sequence[int], rows: Mask | None = None
    ) -> blending.Blend:
        """Fit a blend on the held-out rows, or on some of them."""
        some = slice(None) if rows is None else rows
        views = [view[some] for view in held]
        return self._objective.blend(views, sizes, crossed, self._truth[some], self._prior, self._weights[some])

    def _add_learner(self) -> ic.Independent | None:
        """Add the best content learner's predictions to the last blend, and return it, or None if it is unused."""
        if self.solved or not self._evidence.features.names or not len(self.rows):
            return None
        trials = []
        extrapolates = self._evidence.values is not None and self._evidence.holdout.order is not None  # trees cannot
        for learner in ic.learners_to_try(self._evidence, self._options)[: 1 if extrapolates else None]:
            own = self._objective.scores(self.independent(learner), self._prior)
            held, sizes = [*self._held, own], [*self._sizes, self._objective.size(own)]
            blend = self._blend(held, sizes, self._crossed)
            trials.append((blend.scores(held, self.scores.shape), blend, held, sizes, learner))
        scores, blend, held, sizes, learner = min(trials, key=lambda trial: self._loss(trial[0]))
        if not blend.uses(len(self._held)) or (len(self.rows) >= budget.ENOUGH_ROWS and not self._improves(scores)):
            return None
        self._stages[-1] = replace(self._stages[-1], blend=blend)
        self._held, self._sizes, self.scores = held, sizes, scores
        return ic.fit(self._for_learner, replace(self._options, learner=learner))

    def _boost(self) -> Boosters | None:
        """Train boosted corrections, and return them if they lower the held-out loss."""
        data, classes, seed = self._data, len(self._prior), self._options.seed
        if self.solved or len(self.rows) < _LEAST_BOOSTED or not (len(data.recipe.plain) or data.relations):
            return None
        from relpipe._learners.boosted import affordable_trees
        from relpipe._methods.stacked import boosting

        sample = np.sort(np.random.default_rng(seed).permutation(len(self.rows))[: _MOST_BOOSTED_CELLS // classes])
        if not (parts := self._boosting_parts(sample)):
            return None
        trees = affordable_trees(data.rows.count)
        parts = parts[: max(trees // _TREES_OF_A_BOOSTER, 1)] if classes == 1 else parts
        inputs = boosting.BoosterInputs(data, self._views, self._outputs).of(self.rows[sample], self._fold_of[sample])
        given = inputs, self.scores[sample], self._truth[sample], self._weights[sample]
        trained: list[boosting.Trained] = []
        for batch in (parts[:2], parts[2:]):  # two show whether the others are worth training
            trained += parallel.each(lambda part: boosting.train(*given, *part, seed, trees // len(parts)), batch)
            held = sample[np.concatenate([part for _, part in parts[: len(trained)]])]
            corrected = self.scores[held] + np.concatenate([each.corrections for each in trained])
            if not self._improves(corrected, held, _LEAST_Z):
                return None
        self.scores[held] = corrected
        if not self._evidence.holdout.folds:  # the other rows, on which all boosters trained, cannot judge them
            judges = np.isin(np.arange(len(self.rows)), held).astype(float)
            self.folds = [replace(fold, weights=judges[self._fold_of == at]) for at, fold in enumerate(self.folds)]
            self.tested = replace(self.tested, weights=judges, folds=self.folds)
        return boosting.Boosters.of(trained)

    def _boosting_parts(self, sample: Ints) -> list[tuple[Ints, Ints]]:
        """Return the places in the sample that each booster trains on, and those on which it stops.

        Where the folds are not random, a booster stops on one of them, and trains on rows that are visible in it.
        """
        if not self._evidence.holdout.folds:
            parts = stratified_folds(self._evidence.labels[self.rows[sample]], budget.FOLDS, self._options.seed + 1)
            enough = math.ceil(_ENOUGH_BOOSTED / len(parts[0]))
            return [(np.delete(np.arange(len(sample)), part), part) for part in parts[:enough]]
        visible, fold_of = self._data.rows.at(self._data.visible, self.rows[sample])[..., 0], self._fold_of[sample]
        pairs = ((np.flatnonzero(visible[:, at]), np.flatnonzero(fold_of == at)) for at in range(len(self.folds)))
        return [(used, held) for used, held in pairs if len(used) >= _LEAST_BOOSTED and len(held)]

    def _loss(self, scores: Floats) -> float:
        return float(np.average(self._objective.losses(scores, self._truth), weights=self._weights))

    def _improves(self, scores: Floats, rows: Ints | None = None, least_z: float = 0) -> bool:
        """Return whether these scores lower the loss by a worthwhile amount, and by `least_z` standard errors."""
        some = slice(None) if rows is None else rows
        truth, weights = self._truth[some], self._weights[some]
        if not len(truth):
            return False
        gains = self._objective.losses(self.scores[some], truth) - self._objective.losses(scores, truth)
        gain = np.average(gains, weights=weights)
        error = np.linalg.norm(np.bincount(self.tested.clusters[some], weights * (gains - gain))) / weights.sum()
        return bool(gain > max(_WORTHWHILE * self._whole_loss, least_z * float(error)))


@contextmanager
def _quiet_learners() -> Iterator[None]:
    """Ignore the learners' warnings about data and convergence, since threads would undo each other's filters.

    Deprecations still show.
    """
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        warnings.simplefilter("ignore", RuntimeWarning)
        yield
