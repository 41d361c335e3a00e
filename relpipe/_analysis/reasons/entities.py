"""How a reason speaks of what rows share, such as an album: by a plain noun and by its name, and never by its id."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

from relpipe._analysis.reasons.routes import own_hops, plain_words, table_noun
from relpipe._core.evidence import Feature
from relpipe._core.names import quoted
from relpipe._core.schema import ForeignKey
from relpipe._features.attributes import Attribute
from relpipe._features.plan import Plan
from relpipe._features.wording import possessive
from relpipe._schema import vocabulary
from relpipe._schema.row_names import key_of, row_names


@dataclass(frozen=True)
class Entity:
    """What the values of one attribute stand for."""

    noun: str
    names: Mapping[str, str] | None  # by id; None where the values are names themselves

    def describe(self, feature: Feature, value: float) -> str:
        if feature.aggregate == "null":
            return f"it has no {self.noun}" if value else f"its {self.noun} is known"
        name = feature.category if self.names is None else self.names.get(str(feature.category))
        if name is None:
            return f"which {self.noun} it has"
        if feature.aggregate in ("equals", "mode"):
            noun = "commonest " * (feature.aggregate == "mode") + self.noun
            return f"its {noun} is {'' if value else 'not '}{quoted(name)}"
        times = f" {value:.0f} times" * (feature.aggregate == "count" and value > 1)
        return f"it {'has' if value else 'lacks'} the {self.noun} {quoted(name)}{times}"


def entities_of(plan: Plan) -> dict[str, Entity]:
    """Return the entity of each attribute that has one, by the attribute's name. It reads names from the engine."""

    @cache
    def names(key: ForeignKey) -> dict[str, str]:
        return row_names(plan.database, key)

    attributes = [
        it for it in plan.attributes if it.form in ("category", "items") and (it.links or holds_ids(plan, it))
    ]
    nouns = [_noun(plan, it) for it in attributes]
    uses, found = Counter(nouns), {}
    for attribute, noun in zip(attributes, nouns, strict=True):
        if uses[noun] > 1 and attribute.path.hops:
            noun += f" by way of {plain_words(attribute.path.name)}"
        key = key_of(plan.database, attribute.path.table, attribute.column)
        named = names(key) if key else {}
        are_ids = holds_ids(plan, attribute) and (
            named or not key or _are_ids(plan, key.references, *key.referenced_columns)
        )
        found[attribute.name] = Entity(noun, named if are_ids else None)
    return found


def holds_ids(plan: Plan, attribute: Attribute) -> bool:
    """Return whether an attribute's values are keys or ids."""
    table, column = attribute.path.table, attribute.column
    if column is None:
        return attribute.form == "category"  # a key of several columns
    kind = plan.database.columns[table][column].kind if column in plan.database.columns[table] else None
    return bool(key_of(plan.database, table, column)) or (kind in ("entity", "group") and _are_ids(plan, table, column))


def _are_ids(plan: Plan, table: str, column: str) -> bool:
    profile = plan.database.tables[table].profiles[column]
    return vocabulary.is_id(column) or profile.family != "text" or profile.integers > 0


def _noun(plan: Plan, attribute: Attribute) -> str:
    """Name the role, after the table that has it if that is the row's one parent: "album's artist"."""
    path = attribute.path
    own = attribute.name.removeprefix(f"{path.name}." if path.hops else "")
    key = key_of(plan.database, path.table, attribute.column)
    role = plain_words(own.rpartition("+")[2]) or plain_words(key.references if key else path.table)
    return f"{possessive(table_noun(path.table))} {role}" if own_hops(plan, path.hops) and not path.many else role
