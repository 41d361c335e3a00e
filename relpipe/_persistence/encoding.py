"""A fitted model as JSON and arrays, and back. A file can name only the parts of the schema, and no code."""

import inspect
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from relpipe._learners import lightgbm_wrapper
from relpipe._learners.trees import Node
from relpipe._persistence.consistency import RULES
from relpipe._persistence.model_format import PARTS, Sizes, tag_of, validate

TAG = "$"
_LONGEST_INLINE = 64


def encode(value: Any, arrays: list[np.ndarray]) -> Any:
    """Return a value as JSON's types. Arrays too large for that are appended to `arrays`, and given by number."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float) and not math.isfinite(value):
        return {TAG: "float", "text": str(value)}
    if value is None or isinstance(value, str | int | float):
        return value
    if type(value) in (tuple, list):
        return [encode(each, arrays) for each in value]
    if isinstance(value, np.ndarray) and (value.ndim != 1 or len(value) > _LONGEST_INLINE):
        arrays.append(value)
        return {TAG: "array", "number": len(arrays) - 1}
    tag, content = _taken_apart(value)
    return {TAG: tag, **{name: encode(each, arrays) for name, each in content.items()}}


def _taken_apart(value: Any) -> tuple[str, dict[str, Any]]:
    if isinstance(value, np.ndarray):
        return "vector", {"type": value.dtype.name, "values": value.tolist()}
    if isinstance(value, dict) and not tag_of(value):
        return "map", {"items": list(value.items())}
    if isinstance(value, frozenset):
        return "set", {"items": sorted(value)}
    if (tag := tag_of(value)) is None:
        raise TypeError(f"model_format.toml has no part for {type(value)}")
    if tag == "nodes":  # as a list, since a tree may be deeper than JSON's readers go
        nodes = list(value.walk())
        place = {node: at for at, node in enumerate(nodes)}
        children = [[(outcome, place[child]) for outcome, child in node.children.items()] for node in nodes]
        counts = np.array([node.counts for node in nodes])
        return tag, {"counts": counts, "tests": [node.test for node in nodes], "children": children}
    if tag == "lightgbm":
        return tag, {"text": value.model_to_string()}
    return tag, {name: getattr(value, PARTS[tag].attributes.get(name, name)) for name in PARTS[tag].fields}


def decode(value: Any, array: Callable[[int], np.ndarray], sizes: Sizes) -> Any:
    """Rebuild what `encode` gave, validating each part. `array` reads an array by its number."""
    if isinstance(value, list):
        return tuple(decode(each, array, sizes) for each in value)
    if not isinstance(value, dict):
        return value
    if (tag := value[TAG]) == "array":
        return array(value["number"])
    if tag not in PARTS:
        return _BUILDERS[tag](**{name: decode(each, array, sizes) for name, each in value.items() if name != TAG})
    part = PARTS[tag]
    sizes = {} if tag == "model" else sizes  # a model within a model has lengths of its own
    content = {name: decode(value[name], array, sizes) for name in part.fields}
    validate(tag, content, sizes)
    build = _BUILDERS.get(tag) or part.load()
    if not part.fields and inspect.isfunction(build):
        return build
    built = build(**{part.attributes.get(name, name): each for name, each in content.items()})
    if tag in RULES and not RULES[tag](built):
        raise ValueError(f'the fields of "{tag}" contradict each other')
    return built


def _vector(type: str, values: tuple[float, ...]) -> np.ndarray:
    if None in values:  # NumPy would read it as NaN
        raise ValueError("a vector holds null")
    return np.array(values, np.dtype(str(type)))


def _nodes(counts: np.ndarray, tests: Any, children: Any) -> Node:
    nodes = [Node(*each) for each in zip(counts, tests, strict=True)]
    for at, branches in enumerate(children):
        if any(child <= at for _, child in branches) or bool(branches) != bool(nodes[at].test):
            raise ValueError("a tree has a cycle, or a test without its branches")
        nodes[at].children = {outcome: nodes[child] for outcome, child in branches}
    return nodes[0]


def _sparse(data: np.ndarray, indices: np.ndarray, indptr: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    matrix = sparse.csr_array((data, indices, indptr), shape)
    matrix.check_format()
    return matrix


# For the containers that JSON lacks, and for the parts that no constructor makes from their fields.
_BUILDERS: dict[str, Callable[..., Any]] = {
    "float": lambda text: float(text),
    "vector": _vector,
    "map": lambda items: dict(items),
    "set": lambda items: frozenset(items),
    "sparse": _sparse,
    "nodes": _nodes,
    "lightgbm": lightgbm_wrapper.from_text,
}
