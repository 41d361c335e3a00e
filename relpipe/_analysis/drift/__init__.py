"""Whether the data that a model is applied to is still like the data that it was fitted on."""

from relpipe._analysis.drift.changes import changes, label_changes
from relpipe._analysis.drift.profile import DataProfile, take_profile
from relpipe._core.names import listed
from relpipe._features.recipe import FeatureRecipe
from relpipe._graph.dataset import Dataset
from relpipe._methods import Fitted

__all__ = ["DataProfile", "find_drift", "take_profile"]


def find_drift(dataset: Dataset, recipe: FeatureRecipe, profile: DataProfile | None, fitted: Fitted) -> list[str]:
    """Return a sentence for each way in which today's data is unlike a fit's. Without a profile, few can be seen."""
    unseen = recipe.unseen_attributes(dataset.views)
    sentences = []
    if unseen:
        sentences.append(f"No value of {listed(unseen)} is one that the model knows. Check its spelling, or fit again.")
    sentences += dataset.plan.question.doubts
    if profile is None:
        return sentences
    paths = dataset.plan.paths
    feeds = [path.table for path in paths.indirect if path.hops and path.hops[-1].many]
    feeds += [path.table for path in paths.direct if path.source]
    today = take_profile(dataset, recipe, profile)
    if recipe.relations and fitted.core.reads_labels:
        sentences += label_changes(profile.labels, today.labels, dataset.plan.name)
    return [*changes(profile, today, recipe.question.source_table, feeds, unseen), *sentences]
