"""How a reason speaks of features and of neighbors."""

import re
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from relpipe._analysis.reasons.entities import Entity, entities_of, holds_ids
from relpipe._analysis.reasons.histories import Histories, RowNumbers
from relpipe._analysis.reasons.routes import plain_words, rows_of_paths
from relpipe._core.evidence import Feature, Links, Relation
from relpipe._core.evidence.combinations import Combination
from relpipe._core.names import plural
from relpipe._features.attributes import Attribute
from relpipe._features.cycles import CYCLES
from relpipe._features.plan import Plan
from relpipe._features.texts import source_of
from relpipe._features.wording import Quartiles, Reached, Subject, describe_combination, describe_feature
from relpipe._graph.nearby import nearby_paths
from relpipe._paths.paths import DirectPath

# The functions in the names of attributes that only say in which form a column is read.
_FORMS = ("days", "age", "pairs", "text", "embedding", *CYCLES)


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

        def is_unsaid(attribute: Attribute) -> bool:
            if attribute.form == "history" and holds_ids(self.plan, attribute):
                return True
            if attribute.cycle and not self.plan.question.events:  # a row's hour says something, and a cutoff's not
                return False
            return attribute.column in own_dates and not attribute.path.hops

        return {(it.path.name, it.name) for it in self.plan.attributes if is_unsaid(it)}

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

    def text(self, name: str) -> str:
        """Name a text that is read whole, given its column with its path."""
        return str(self._subject_of(self._texts[name])) if name in self._texts else name

    def vector(self, name: str) -> str:
        """Name a vector, given the name of its attribute."""
        attribute = next(it for it in self.plan.attributes if it.name == name)
        subject = self._subject_of(attribute)
        return f"{'the meaning of ' * attribute.embedded}{'the ' * subject.rows.many}{subject}"

    def feature(self, feature: Feature, value: float, quartiles: Quartiles, numbers: RowNumbers | None = None) -> str:
        """Describe a feature's value in the words of its feature kind. `numbers` gives the row's other features."""
        if entity := self.entities.get(feature.attribute):
            return entity.describe(feature, value)
        if feature.aggregate == "history" and feature.name in self._histories:
            return self._histories.describe(feature.name, value, quartiles, numbers or (lambda _: None))
        if described := self._attributes.get((feature.path, feature.attribute)):
            attribute, subject = described
            return attribute.describe(subject, feature, value, quartiles)
        return describe_feature(Subject(feature.attribute), feature, value, quartiles)

    def combination(self, combination: Combination, value: float, quartiles: Quartiles) -> str:
        """Describe the value of a combination, by what its operands are about."""
        operands = combination.operands
        if "distance" in combination.kind:
            sides = [self._place(*operands[:2]), self._place(*operands[2:])]
        else:
            sides = [self._operand(name) for name in operands]
        return describe_combination(combination.kind, sides, value, quartiles)

    def _operand(self, name: str) -> str:
        """Name a feature that is an attribute's value, or else its sum."""
        if name in self._subjects:
            return str(self._subjects[name])
        return f"the total {self._subjects[name.removeprefix('sum(').removesuffix(')')]}"

    def _place(self, latitude: str, longitude: str) -> str:
        """Name a parent's place by that parent, and the row's own by its two columns."""
        return str(self._subjects[latitude].rows) or f"{self._operand(latitude)} and {self._operand(longitude)}"

    @cached_property
    def _subjects(self) -> dict[str, Subject]:
        return {attribute.name: subject for attribute, subject in self._attributes.values()}

    def subject(self, feature: Feature) -> Hashable:
        """Return what a feature is about. In history, all spans and statistics of one column share that."""
        return self._histories.subject(feature.name) if feature.name in self._histories else feature.name

    @cached_property
    def _histories(self) -> Histories:
        return Histories(self.plan)

    @cached_property
    def _rows_of_paths(self) -> dict[str, Reached]:
        return rows_of_paths(self.plan)

    @cached_property
    def _texts(self) -> dict[str, Attribute]:
        return {source_of(it): it for it in self.plan.attributes if it.form == "text"}

    @cached_property
    def _attributes(self) -> dict[tuple[str, str], tuple[Attribute, Subject]]:
        return {
            (it.path.name, it.name): (it, self._subject_of(it)) for it in self.plan.attributes if it.form != "history"
        }

    def _subject_of(self, attribute: Attribute) -> Subject:
        rows, column = self._rows_of_paths[attribute.path.name], attribute.column or attribute.name
        if not attribute.path.hops and (phrase := self.plan.question.feature_in_words(column)) != column:
            return Subject(phrase, is_phrase=True)
        if attribute.subject:
            return Subject(attribute.subject if rows.noun else f"its {attribute.subject}", rows, is_phrase=True)
        made = re.fullmatch(rf"(\w+)\({re.escape(source_of(attribute))}\)", attribute.name)
        if made and made[1] not in _FORMS:
            column = f"{column} {plain_words(made[1])}"
        return Subject(column, rows, is_list=attribute.form == "items")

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
        for near in nearby_paths(self.plan):
            phrases = {
                near.name: f"nearby {self.rows}",
                near.forward: f"nearest {self.rows}",
                near.backward: f"{self.rows} that have it among their nearest",
            }
            if relation.name in phrases:
                return phrases[relation.name]
        if path := next(
            (it for it in self.plan.paths.direct if relation.name in (it.name, it.forward, it.backward)), None
        ):
            return self._linked(path, relation)
        return f"{self.rows} linked by {plain_words(relation.name)}"

    def _linked(self, path: DirectPath, relation: Links) -> str:
        """Name the neighbors along a direct path, in one of its directions or in both."""
        target = _without_ids(path.target.columns[-1])
        if relation.direction == "both" and path.source is None:
            return f"{self.rows} linked by {target}"
        if relation.direction == "both":
            assert path.source
            ends = f" ({_without_ids(path.source.columns[-1])} and {target})" * (path.name != path.table)
            return f"{self.rows} linked by {path.table}{ends}"
        key = path.target if relation.name == path.forward else path.source
        if key is None:
            return f"{self.rows} that have it as {target}"
        table = re.escape(self.plan.target.table.name.lower())
        if role := re.fullmatch(rf"([a-z]+(?:ed|ing))(_{table})?(_id)?", key.columns[0].lower()):
            return f"{role[1]} {self.rows}"
        within = f" in {path.table}" * (path.source is not None)
        return f"{self.rows} named as its {_without_ids(key.columns[-1])}{within}"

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
    return label.lower() in ("true", "false", "yes", "no") or not any(map(str.isalpha, label))


def _without_ids(path: str) -> str:
    return re.sub(r"(?i:_id)(?![^\W_])|(?<=[a-z])(Id|ID)(?![a-z])", "", path)
