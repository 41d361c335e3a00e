"""Bringing the JSON of an older model file to the current format, one version at a time."""

from collections.abc import Callable
from typing import Any

from relpipe._persistence.model_format import VERSION

Step = Callable[[dict[str, Any]], dict[str, Any]]  # rewrites one tagged object, whose children are done already

_TAGS_OF_1 = {
    "settings": "options",
    "lines": "contingency_table",
    "marked": "indicated",
    "draws": "weighted",
    "tree columns": "tree_inputs",
    "stacked content": "content_scaling",
    "aggregates as they are": "flat_aggregates",
    "aggregates of rpt": "rpt_aggregates",
}
_WORDS_OF_1 = {"marks": "indicators", "mark": "indicator", "settings": "options"}


def _from_1_to_2(old: dict[str, Any]) -> dict[str, Any]:
    """Format 2 has plain names, tags that are identifiers, and a part for each relation."""
    new = {_WORDS_OF_1.get(name, name): value for name, value in old.items()}
    new["$"] = tag = _TAGS_OF_1.get(old["$"], old["$"].replace(" ", "_").replace("-", "_"))
    if tag == "recipe":
        names = ("$", "name", "direction", "direct")
        new["relations"] = [dict(zip(names, ["relation", *triple], strict=True)) for triple in old["relations"]]
    elif tag == "drn" and old["exact_hops"] in (0, 1):  # it was saved as the caller gave it
        new["exact_hops"] = bool(old["exact_hops"])
    elif tag == "test":
        new["kind"] = _WORDS_OF_1.get(old["kind"], old["kind"])
    elif tag == "tree_inputs":
        new["names"]["items"] = [[_WORDS_OF_1.get(kind, kind), names] for kind, names in old["names"]["items"]]
    return new


def _from_2_to_3(old: dict[str, Any]) -> dict[str, Any]:
    """Format 3 has an estimate, a profile, calibration, numbers, history, shapes of keys, acceptance and texts."""
    if old["$"] == "auto":
        return old | {"scores": old["accuracies"], "metric": "accuracy"}
    added: dict[str, Any] = {
        "model": {"expected": None, "profile": None, "acceptance": None},
        "classes": {"names": None},
        "recipe": {"dates": {"$": "map", "items": []}, "history": [], "question": None, "embedding": None},
        "stacked": {"vectors": []},
        "attribute_view": {"vector": None},
        "key": {"where": [], "list": False, "match": "exact"},
        "balanced": {"power": 1.0},
        "boosters": {"planes": []},
    }
    return old | dict(added.get(old["$"], {}))


# The fields that format 4 adds, by part, with the values that keep the meaning of an older file.
_ADDED_IN_4: dict[str, dict[str, Any]] = {
    "table": {
        "date_keys": [],
        "numbers": {"$": "map", "items": []},
        "nested_in": None,
        "nested_column": None,
        "zones": {"$": "map", "items": []},
    },
    "table_dates": {"happened": None, "outages": [], "lead": 0},
    "question": {
        "ends_row": False,
        "steps": None,
        "distinct": None,
        "plans": [],
        "smoothing": None,
        "where": None,
        "event_date": None,
    },
    "column_question": {"where": None, "origin": None, "waiting": None, "needed": [], "giveaways": []},
    "classes": {"members": None, "positive": None},
    "expected": {"naive": None},
    "intervals": {"widths": None},
    "acceptance": {"is_doubted": False, "only": None, "caution": None},
    "model": {"flag": None, "gains": None, "alone": None},
    "embedding": {"external_data": None, "revision": None, "pooling": "mean"},
}


def _from_3_to_4(old: dict[str, Any]) -> dict[str, Any]:
    """Format 4 adds fields. Its recipe names the kind of its target, and has a question even for a column."""
    if old["$"] == "recipe":
        of_column = {"$": "column_question", "table": old["table"], "column": old["column"]}
        question = old["question"] or of_column | _ADDED_IN_4["column_question"]
        return old | {
            "question": question,
            "column_sets": [],
            "fingerprint": None,
            "target_kind": "classes" if old["classes"] else "numbers",
        }
    return old | _ADDED_IN_4.get(old["$"], {})


STEPS: dict[int, Step] = {1: _from_1_to_2, 2: _from_2_to_3, 3: _from_3_to_4}  # by the version that each reads


def migrate(document: dict[str, Any]) -> dict[str, Any]:
    """Return the content of model.json as the current version would have it."""
    document = document | {"$": "model"}
    for version in range(document["version"], VERSION):
        document = _rewritten(document, STEPS[version])
    return document


def as_in_format_3(encoded: Any) -> Any:
    """Return encoded parts without the fields of format 4 that only have the value which a migration gives them."""

    def without_added(part: dict[str, Any]) -> dict[str, Any]:
        added = _ADDED_IN_4.get(part["$"], {})
        return {name: value for name, value in part.items() if name not in added or value != added[name]}

    return _rewritten(encoded, without_added)


def _rewritten(value: Any, step: Step) -> Any:
    if isinstance(value, list):
        return [_rewritten(each, step) for each in value]
    if not isinstance(value, dict):
        return value
    value = {name: _rewritten(each, step) for name, each in value.items()}
    return step(value) if "$" in value else value
