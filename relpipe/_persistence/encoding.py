"""Fitted parameters as JSON and arrays, and back. Nothing in them is ever run: see parts.py."""

import inspect
import math
from collections.abc import Callable, Mapping
from dataclasses import fields
from typing import Any

import numpy as np
from scipy import sparse

from relpipe._learners.trees import Node
from relpipe._persistence import parts

TAG = "$"
_LONGEST_INLINE = 64
_RENAMED = {"marks": "indicators", "settings": "options"}  # fields, by their names in a file
_STORED = {new: old for old, new in _RENAMED.items()}


class Encoder:
    """`arrays` collects those that are too large to stand in the JSON, which gives their numbers."""

    def __init__(self) -> None:
        self.arrays: list[np.ndarray] = []

    def __call__(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, float) and not math.isfinite(value):
            return {TAG: "float", "text": str(value)}
        if value is None or isinstance(value, str | int | float):
            return value
        if type(value) in (tuple, list):
            return [self(each) for each in value]
        if isinstance(value, np.ndarray):
            return self._array(value)
        tag, content = _taken_apart(value)
        return {TAG: tag, **{_STORED.get(name, name): self(each) for name, each in content.items()}}

    def _array(self, array: np.ndarray) -> dict[str, Any]:
        if array.ndim == 1 and len(array) <= _LONGEST_INLINE:
            return {TAG: "vector", "type": array.dtype.name, "values": self(array.tolist())}
        self.arrays.append(array)
        return {TAG: "array", "number": len(self.arrays) - 1}


def _taken_apart(value: Any) -> tuple[str, Mapping[str, Any]]:
    if isinstance(value, dict):
        return "map", {"items": list(value.items())}
    if isinstance(value, frozenset):
        return "set", {"items": sorted(value)}
    if isinstance(value, sparse.csr_array):
        return "sparse", {name: getattr(value, name) for name in ("data", "indices", "indptr", "shape")}
    if isinstance(value, Node):  # as a list, since a tree may be deeper than JSON's readers go
        nodes = list(value.walk())
        place = {node: at for at, node in enumerate(nodes)}
        children = [[(outcome, place[child]) for outcome, child in node.children.items()] for node in nodes]
        counts = np.array([node.counts for node in nodes])
        return "nodes", {"counts": counts, "tests": [node.test for node in nodes], "children": children}
    if hasattr(value, "model_to_string"):
        return "lightgbm", {"text": value.model_to_string()}
    if inspect.isfunction(value):
        return parts.tag_of(value), {}
    tag = parts.tag_of(type(value))
    names = parts.KEPT_FIELDS.get(tag) or getattr(value, "_fields", None) or [each.name for each in fields(value)]
    return tag, {name: getattr(value, name) for name in names}


def decode(value: Any, array: Callable[[int], np.ndarray]) -> Any:
    if isinstance(value, list):
        return tuple(decode(each, array) for each in value)
    if not isinstance(value, dict):
        return value
    tag, content = (
        value[TAG],
        {_RENAMED.get(name, str(name)): decode(each, array) for name, each in value.items() if name != TAG},
    )
    if tag == "array":
        return array(int(content["number"]))
    if tag == "test" and content["kind"] == "mark":
        content["kind"] = "indicator"
    if tag == "tree columns":
        content["names"] = {"indicator" if it == "mark" else it: its for it, its in content["names"].items()}
    if tag in _BUILDERS:
        return _BUILDERS[tag](**content)
    part = parts.find(tag)
    return part(**content) if inspect.isclass(part) else part


def _nodes(counts: np.ndarray, tests: Any, children: Any) -> Node:
    nodes = [Node(*each) for each in zip(counts, tests, strict=True)]
    for at, its in enumerate(children):
        if any(child <= at for _, child in its):
            raise ValueError("a tree has a cycle")
        nodes[at].children = {outcome: nodes[child] for outcome, child in its}
    return nodes[0]


def _sparse(data: np.ndarray, indices: np.ndarray, indptr: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    matrix = sparse.csr_array((data, indices, indptr), shape)
    matrix.check_format()
    return matrix


def _booster(text: str) -> Any:
    import lightgbm

    try:
        return lightgbm.Booster(model_str=text)
    except lightgbm.basic.LightGBMError as error:
        raise ValueError(error) from error


_BUILDERS: dict[str, Callable[..., Any]] = {
    "float": lambda text: float(text),
    "vector": lambda type, values: np.array(values, type),
    "map": lambda items: dict(items),
    "set": lambda items: frozenset(items),
    "sparse": _sparse,
    "nodes": _nodes,
    "lightgbm": _booster,
}
