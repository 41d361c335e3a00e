"""How a reason speaks of features and of neighbors."""

import re
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from relpipe._analysis.reasons.entities import Entity, entities_of, holds_ids, plain_words
from relpipe._core.evidence import Feature, Links, Relation
from relpipe._core.names import plural
from relpipe._features.plan import Plan
from relpipe._features.wording import Describe, Quartiles, describe_feature

_ALIKE = {"moments": "count", "overdue": "since_last"}


@dataclass(frozen=True)
class Wording:
    """Puts the features and the neighbors of a plan's rows into words."""

    plan: Plan
    entities: Mapping[str, Entity]  # by the name of an attribute

    @classmethod
    def of(cls, plan: Plan) -> "Wording":
        """Read the names of entities, which needs the engine."""
        return cls(plan, entities_of(plan))

    @cached_property
    def classes(self) -> tuple[str, ...]:
        """What to call each class: by the name of the row that it refers to, and a bare code with its column."""
        target, names = self.plan.target, self.plan.target.names
        column = self.plan.question.label_noun or plain_words(target.column) or target.column
        return tuple(names.get(it) or (f"{column} {it}" if _is_code(it) else it) for it in target.classes["label"])

    @cached_property
    def _unsaid(self) -> set[tuple[str, str]]:
        time = self.plan.timing.columns.get(self.plan.target.table.name)
        own_dates = set(filter(None, [time, *self.plan.rows.key_names] if self.plan.question.cutoff_column else [time]))
        return {
            (it.path.name, it.name)
            for it in self.plan.attributes
            if (it.column in own_dates and not it.path.hops) or (it.form == "history" and holds_ids(self.plan, it))
        }

    def is_said(self, feature: Feature) -> bool:
        """Return whether a feature can be a reason. A row's own cutoff cannot, nor the share of some id in history.

        Nor can one number of a vector, or the invisible mark that follows some emoji.
        """
        is_plain = feature.aggregate != "component" and feature.category != "\ufe0f"
        return is_plain and (feature.path, feature.attribute) not in self._unsaid

    def is_shared(self, text: str) -> bool:
        """Return whether a text is that of a parent or an entity, and so not a row's own words."""
        columns = self.plan.database.columns[self.plan.target.table.name]
        return text not in columns or columns[text].kind != "text"

    def vector(self, name: str) -> str:
        """Name a vector, given the name of its attribute."""
        is_embedded = any(it.embedded and it.name == name for it in self.plan.attributes)
        return f"the meaning of {name.removeprefix('embedding(')[:-1]}" if is_embedded else name

    @cached_property
    def _describers(self) -> dict[tuple[str, str], Describe]:
        return {(attribute.path.name, attribute.name): attribute.describe for attribute in self.plan.attributes}

    def feature(self, feature: Feature, value: float, quartiles: Quartiles) -> str:
        """Describe a feature's value in the words of its feature kind."""
        if entity := self.entities.get(feature.attribute):
            return entity.describe(feature, value)
        said = self._describers.get((feature.path, feature.attribute), describe_feature)(feature, value, quartiles)
        said = re.sub(r"\[\w+\]", lambda key: _without_ids(key[0]), said) if feature.category is None else said
        return self.plan.question.feature_in_words(said)

    @cached_property
    def _subjects(self) -> dict[str, Hashable]:
        return {
            name: (series.path.name, it.column, it.category)
            if it.column
            else (series.path.name, _ALIKE.get(it.function, it.function))
            for series in self.plan.history
            for name, it, _ in series.features()
        }

    def subject(self, feature: Feature) -> Hashable:
        """Return what a feature is about. In history, all spans and statistics of one column share that."""
        return self._subjects.get(feature.name, feature.name)

    @property
    def rows(self) -> str:
        """The table's name in the plural, if it is one plain word."""
        noun = self.plan.target.table.name.lower()
        return plural(noun) if re.fullmatch("[a-z]{3,}", noun) else "rows"

    def neighbors(self, relation: Relation) -> str:
        """Name the neighbors along a relation, such as "cited papers"."""
        if not isinstance(relation, Links):
            several = any(it.many for it in self.plan.attributes if it.name == relation.name)
            if relation.matrix.nnz:  # they are in memory
                several = np.diff(relation.matrix.indptr).max() > 1
            noun = self.entities[relation.name].noun if relation.name in self.entities else plain_words(relation.name)
            return f"{self.rows} that share its {noun}" + " (counted once for each)" * bool(several)
        if relation.direction == "both":
            return f"{self.rows} linked by {_without_ids(relation.name)}"
        direct, table = self.plan.paths.direct, re.escape(self.plan.target.table.name.lower())
        ends = {path.forward: path.target for path in direct} | {path.backward: path.source for path in direct}
        key = ends.get(relation.name)
        role = key and re.fullmatch(rf"([a-z]+(?:ed|ing))(_{table})?(_id)?", key.columns[0].lower())
        return f"{role[1]} {self.rows}" if role else f"{self.rows} reached by {_without_ids(relation.name)}"

    def share(self, who: str, number: int, known: tuple[int, int], guessed: tuple[int, int]) -> str:
        """Say how many neighbors have a class, given by its number. Each pair counts those of it, and those of any."""
        everyone, name, label = known[1] + guessed[1], self.classes[number], self.plan.target.classes["label"][number]
        one, many, to_be = (
            ("has", "have", "have") if _is_code(label) and name.endswith(f" {label}") else ("is", "are", "be")
        )
        labeled = "labeled " * bool(guessed[1])
        if known[0] or (known[1] and not guessed[0]):
            return f"{known[0]:,} of {known[1]:,} {labeled}{who} {one if known[0] == 1 else many} {name}"
        if everyone:
            return (
                f"{guessed[0]:,} of {everyone:,} {who} {'is' if guessed[0] == 1 else 'are'} predicted to {to_be} {name}"
            )
        return f"there are no {who}"


def _is_code(label: str) -> bool:
    return label.lower() in ("true", "false") or not any(map(str.isalpha, label))


def _without_ids(path: str) -> str:
    return re.sub(r"(?i:_id)(?![^\W_])|(?<=[a-z])(Id|ID)(?![a-z])", "", path)
