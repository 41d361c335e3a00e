"""The only classes and functions that a model file can name. A tag, and its class's fields, are part of the format:
to rename or add a field, raise the format's version and migrate the older files.
"""

import importlib
from functools import cache
from typing import Any

# By module, each tag's name there. A module is imported when a file first needs it.
_PARTS = {
    "_features.recipe": {"recipe": "FeatureRecipe", "classes": "Classes"},
    "_schema.saved_schema": {"table": "SavedTable"},
    "_io.source": {"layout": "Layout"},
    "_core.schema": {"column": "Column", "key": "ForeignKey"},
    "_task.paths": {"paths": "Paths", "direct path": "DirectPath", "indirect path": "JoinPath", "hop": "Hop"},
    "_core.evidence": {"feature": "Feature"},
    "_core.clauses": {"rules": "Rules", "formula": "Template"},
    "_core.options": {"settings": "MethodOptions"},
    "_learners.base": {"prior": "Prior", "aggregates as they are": "flattened"},
    "_learners.linear": {"linear": "LinearModel", "linear inputs": "Inputs"},
    "_learners.scaling": {"scaling": "Scaling"},
    "_learners.attributes": {"nominal": "Nominal"},
    "_learners.bayes": {"bayes": "Bayes", "categorical": "Categorical", "draws": "Weighted", "gaussian": "Gaussian"},
    "_learners.table": {
        "lines": "ContingencyTable",
        "binned": "Binned",
        "marked": "Indicated",
        "neighbor mode": "NeighborMode",
    },
    "_learners.trees": {"tree": "Tree", "tree columns": "FeatureRecipe", "test": "Test"},
    "_learners.rpt": {"aggregates of rpt": "neighbor_columns"},
    "_learners.boosted": {"boosted": "Boosted"},
    "_methods.majority": {"majority": "Majority"},
    "_methods.ic": {"ic": "Independent"},
    "_methods.drn": {"drn": "NeighborVote", "drn by role": "RoleVote"},
    "_methods.wvrn": {"wvrn": "WeightedVote"},
    "_methods.collective": {"collective": "Collective"},
    "_methods.ica": {"ica": "Iterative"},
    "_methods.cautious_ica": {"cautious-ica": "Cautious"},
    "_methods.gibbs": {"gibbs": "Sampled"},
    "_methods.markov.network": {"markov network": "PairwiseNetwork"},
    "_methods.markov.lbp": {"lbp": "propagate"},
    "_methods.markov.mean_field": {"mean-field": "relax"},
    "_methods.mln": {"mln": "MarkovLogic"},
    "_methods.stacked.model": {"stacked": "Stacked", "stage": "Stage"},
    "_methods.stacked.content": {"stacked content": "FeatureRecipe"},
    "_methods.stacked.views": {"attribute view": "Attributes", "label view": "Labels", "belief view": "Beliefs"},
    "_methods.stacked.blending": {"blend": "Blend"},
    "_methods.stacked.boosting": {"boosters": "Boosters"},
    "_methods.auto": {"auto": "Chosen"},
    "_methods.selecting": {"selected": "Selected", "selection": "Selection"},
    "_methods.reweighting": {"balanced": "Reweighted"},
}
# Of these only some fields matter once a method is fitted.
KEPT_FIELDS = {"settings": ("seed", "aggregate", "iterations", "burn_in", "samples", "inference")}

_HOMES = {tag: (f"relpipe.{module}", name) for module, names in _PARTS.items() for tag, name in names.items()}
_TAGS = {home: tag for tag, home in _HOMES.items()}


def tag_of(part: Any) -> str:
    """Of a class or a function."""
    return _TAGS[part.__module__, part.__name__]


@cache
def find(tag: str) -> Any:
    module, name = _HOMES[tag]
    return getattr(importlib.import_module(module), name)
