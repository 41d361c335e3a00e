"""The schema of a model file, read from model_format.toml, and the checks of decoded values against it."""

import ast
import importlib
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

Sizes = dict[str, int]  # the named lengths that have been met so far
Check = Callable[[Any, Sizes], bool]

_SCALARS: dict[str, Check] = {
    "text": lambda value, _: type(value) is str,
    "boolean": lambda value, _: type(value) is bool,
    "number": lambda value, _: type(value) in (int, float),
    "whole": lambda value, _: type(value) is int and value >= 0,
    "positive": lambda value, _: type(value) is int and value >= 1,
    "null": lambda value, _: value is None,
}


@dataclass(frozen=True)
class PartSchema:
    """One kind of object in a model file. The head of model_format.toml explains the keys."""

    code: str
    group: str | None = None
    fields: Mapping[str, str] = field(default_factory=dict)
    attributes: Mapping[str, str] = field(default_factory=dict)
    sizes: tuple[str, ...] = ()

    def load(self) -> Any:
        """Import the class or function that the part stands for."""
        module, _, name = self.code.rpartition(".")
        return getattr(importlib.import_module(module), name)


_SCHEMA = tomllib.loads(Path(__file__).with_name("model_format.toml").read_text(encoding="utf-8"))
VERSION: int = _SCHEMA["version"]
PARTS = {tag: PartSchema(**entry) for tag, entry in _SCHEMA["parts"].items()}
_TAGS = {part.code: tag for tag, part in PARTS.items()}


def tag_of(value: Any) -> str | None:
    """Return the tag of an object or a function, or None if no part stands for it."""
    code = value if hasattr(value, "__name__") else type(value)
    module = code.__module__ if code.__module__.startswith("relpipe.") else code.__module__.partition("._")[0]
    return _TAGS.get(f"{module}.{code.__name__}")  # a library's class goes by its public module


def validate(tag: str, content: Mapping[str, Any], sizes: Sizes) -> None:
    """Raise a ValueError unless the decoded fields of a part have their declared types and lengths."""
    part = PARTS[tag]
    for name, declared in part.fields.items():
        if not _compiled(declared)(content[name], sizes):
            raise ValueError(f'the field "{name}" of "{tag}" is not {declared}')
    for name in part.sizes:
        sizes.pop(name, None)
    if tag == "recipe" and content["classes"] is None:  # a number's method has one output
        sizes["classes"] = 1
    if tag == "hazards":  # so have the regressors of durations, which follow
        sizes["classes"] = 1
    if tag == "combination":
        sizes["numbers"] += 1
    if tag == "selection" and content["columns"] is not None:  # the method that follows sees only these features
        numbers = int(np.count_nonzero(content["columns"] < sizes["numbers"]))
        sizes.update(numbers=numbers, indicators=len(content["columns"]) - numbers)


@cache
def _compiled(declared: str) -> Check:
    """Turn a type into its check. Types are written in Python's syntax, but are never evaluated."""
    match ast.parse(declared, mode="eval").body:
        case ast.BinOp(left, ast.BitOr(), right):
            first, second = _compiled(ast.unparse(left)), _compiled(ast.unparse(right))
            return lambda value, sizes: first(value, sizes) or second(value, sizes)
        case ast.Constant(word):
            return lambda value, _: isinstance(value, str) and value == word
        case ast.Subscript(ast.Name(container), inside):
            arguments = [ast.unparse(node) for node in getattr(inside, "elts", [inside])]
            return lambda value, sizes: _holds(container, arguments, value, sizes)
    tags = {tag for tag, part in PARTS.items() if declared in (tag, part.group)}
    return _SCALARS.get(declared) or (lambda value, _: tag_of(value) in tags)


def _holds(container: str, arguments: list[str], value: Any, sizes: Sizes) -> bool:
    def every(declared: str, values: Any) -> bool:
        return all(_compiled(declared)(each, sizes) for each in values)

    def shaped(shape: tuple[int, ...], names: list[str]) -> bool:
        return len(shape) == len(names) and all(_has_size(*pair, sizes) for pair in zip(shape, names, strict=True))

    match container, value:
        case "list", tuple():
            return every(arguments[0], value) and (len(arguments) == 1 or shaped((len(value),), arguments[1:]))
        case "tuple", tuple() if len(value) == len(arguments):
            return all(every(declared, [each]) for declared, each in zip(arguments, value, strict=True))
        case "set", frozenset():
            return every(arguments[0], value)
        case "map", dict():
            return every(arguments[0], value) and every(arguments[1], value.values())
        case "index", int():
            return 0 <= value < _size(arguments[0], sizes)
        case "floats", np.ndarray() if value.dtype.kind == "f":
            return shaped(value.shape, arguments)
        case "indices", np.ndarray() if value.dtype.kind in "iu":
            return shaped(value.shape, arguments[1:]) and bool(
                np.all((value >= 0) & (value < _size(arguments[0], sizes)))
            )
    return False


def _size(expression: str, sizes: Sizes) -> float:
    return np.inf if expression == "any" else sum(sizes[name] for name in expression.split(" + "))


def _has_size(length: int, expression: str, sizes: Sizes) -> bool:
    """Compare a length with a named size. A name takes its value where it is first met."""
    if expression.isidentifier():
        sizes.setdefault(expression, length)
    return expression == "any" or length == _size(expression, sizes)
