"""Results as JSON's own types, and as tables in a notebook."""

import importlib
from dataclasses import asdict
from typing import Any


class Shown:
    def _repr_html_(self) -> str:
        # By name, since results lie below the code that lays them out.
        return str(importlib.import_module("relpipe._reporting.notebook").as_html(self))


def as_dict(result: Any) -> dict[str, Any]:
    return {name: _with_lists(value) for name, value in asdict(result).items()}


def _with_lists(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _with_lists(each) for name, each in value.items()}
    return [_with_lists(each) for each in value] if isinstance(value, tuple) else value
