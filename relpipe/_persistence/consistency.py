"""Rules between the fields of a saved part that a type cannot state. Each returns whether its part keeps them."""

import itertools
from collections.abc import Callable
from typing import Any

from relpipe._core.checks import so_many_of
from relpipe._core.durations import Duration
from relpipe._features.column_sets.places import Coordinates
from relpipe._graph.nearby import NearbyPath
from relpipe._methods import supports
from relpipe._methods.numbers.intervals import WithIntervals
from relpipe._methods.ranking.calibration import INPUT_COUNT
from relpipe._methods.survival.model import Survival
from relpipe._targets.rankings import MOST_TOP
from relpipe._targets.registry import TARGETS


def _recipe(recipe: Any) -> bool:
    """Every feature is made from an attribute, every attribute lies on a path, and every listed link has a path."""
    features = (*recipe.numbers, *recipe.indicators)
    indirect = [*recipe.paths.indirect, *(series.path for series in recipe.history)]
    linked = {relation.name for relation in recipe.relations if relation.direction == "both"}
    objective = "numbers" if recipe.classes is None else "classes"
    return (
        any(kind.kind_name == recipe.target_kind and kind.objective == objective for kind in TARGETS)
        and {(feature.path, feature.attribute) for feature in features} <= set(recipe.attributes)
        and all(feature.category is not None for feature in features if feature.aggregate in _OF_A_CATEGORY)
        and {path for path, _ in recipe.attributes} <= {path.name for path in indirect}
        and all(path.table == (path.hops[-1].far[0] if path.hops else recipe.table) for path in indirect)
        and {it.name for it in recipe.numbers if it.aggregate == "history"}
        <= {name for series in recipe.history for name, *_ in series.features()}
        and {column_set.path for column_set in recipe.column_sets} <= {path.name for path in recipe.paths.indirect}
        and linked <= _listed_paths(recipe)
        and all((path.source is None) == (path.table == recipe.table) for path in recipe.paths.direct)
    )


def _listed_paths(recipe: Any) -> set[str]:
    """Return the names of a recipe's direct paths, with those of its places."""
    places = [column_set for column_set in recipe.column_sets if isinstance(column_set, Coordinates)]
    nearby = [NearbyPath(place, place.attribute_names(recipe)) for place in places]
    return {path.name for path in (*recipe.paths.direct, *nearby)}


def _stacked(stack: Any) -> bool:
    """Each blend has a weight for every base model so far, and the last has one more for any learner.

    A base model of a vector names one that the stack has.
    """
    input_counts = list(itertools.accumulate(len(stage.base_models) for stage in stack.stages))
    if stack.learner is not None:
        input_counts[-1] += 1
    weight_counts = [len(stage.blend.weights) for stage in stack.stages]
    vectors = {getattr(model, "vector", None) for model in stack.base_models}
    return weight_counts == input_counts and vectors <= {None, *range(len(stack.vectors))}


def _ranker(ranker: Any) -> bool:
    """A ranker has a rule, or boosters that read its features."""
    return (
        bool(ranker.rule) != bool(ranker.boosters)
        and all(booster.num_feature() == len(ranker.features) for booster in ranker.boosters)
        and len(ranker.calibration) == INPUT_COUNT
        and ranker.breadth <= 2 * MOST_TOP
    )


def _model(model: Any) -> bool:
    """A model has the classes of its recipe or else intervals, and has rules just if its method needs them."""
    classes = model._recipe.classes
    waits = isinstance(model._fitted, Survival)
    return (
        len(model.classes) == (len(classes.labels) if classes else 0)
        and (waits or (classes is None) == any(isinstance(step, WithIntervals) for step in model._fitted.steps))
        and waits == bool(getattr(model._recipe.question, "waiting", None))
        and (model._flag is None or bool(so_many_of(model._flag, 1)))
        and (model._recipe.rules is not None) == supports(model.method, "rules")
    )


_MOST_NEIGHBORS = 100  # of a place, which is far more than any fit gives
_OF_A_CATEGORY = ("equals", "exists", "count", "mode", "component")

RULES: dict[str, Callable[[Any], bool]] = {
    "recipe": _recipe,
    "series": lambda series: series.lead <= len(series.path.hops) and bool(series.spans),
    "question": lambda question: question.is_consistent(),
    "plans": lambda plans: (plans.entered is None) != (plans.reach is None) and bool(plans.features),
    "repeated_class": lambda rule: len(rule.probabilities) == len(rule.columns) + 1,
    "split_date": lambda date: len(date.columns) in (2, 3),
    "place": lambda place: 0 <= place.neighbors <= _MOST_NEIGHBORS,
    "combination": lambda combination: len(combination.operands) == (4 if "distance" in combination.kind else 2),
    "averaged": lambda mean: 0 < mean.share < 1 and mean.low <= mean.high,
    "waiting": lambda waiting: waiting.unit > 0,
    "hazards": lambda hazards: len(hazards.edges) == len(hazards.rates) + 1 and bool((hazards.rates > 0).all()),
    "readout": lambda readout: len(readout.values) - len(readout.knots) in (0, 1),
    "ranker": _ranker,
    "pair_question": lambda terms: all(Duration.read(it) for it in (terms.within, terms.active) if it),
    "side": lambda side: bool(side.origin) or not (side.is_listed or side.distinct),
    "stacked": _stacked,
    "mln": lambda mln: len(mln.weights) == sum(len(formula.constants) for formula in mln.templates),
    "model": _model,
}
