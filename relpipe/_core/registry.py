"""The registration of a method or a learner: where its code is, and what it supports."""

import importlib
from typing import Any, Literal

# What is learned: the probability of each class, or a number. Every kind of target is learned as one of these.
Objective = Literal["classes", "numbers"]

Ability = Literal[
    "content",  # it reads the rows' features, so selecting features changes it
    "links",  # it reads the relations, so selecting paths changes it
    "learner",  # it has a learner inside
    "aggregate",  # it sums up neighbors' labels by the option `aggregate`
    "rules",  # it needs the ground clauses of Markov logic
    "objects",  # it needs the rows that paths reach, before aggregation
    "classes",  # it predicts classes, as all do
    "numbers",  # it predicts numbers too
    "linear",  # its fitted form is a table of coefficients
    "sql",  # _backends/sql runs it
    "export",  # its scoring query can be exported
    "reasons",  # _analysis/reasons explains its predictions
    "saving",  # _persistence/model_format.toml describes its fitted form
]


class Registration:
    """Names a module that has a function `fit`. It is imported on first use, which keeps --help quick."""

    def __init__(self, module: str, *abilities: Ability, numbers: str | None = None) -> None:
        """`numbers` is the "module.function" that fits it to numbers, if it can predict those."""
        self._functions: dict[Objective, str] = {"classes": f"{module}.fit"}
        if numbers:
            self._functions["numbers"] = numbers
        self.abilities = frozenset[Ability]([*abilities, *self._functions])

    def load(self, package: str, objective: Objective) -> Any:
        """Return the function that fits it to classes, or to numbers."""
        module, _, function = self._functions[objective].rpartition(".")
        return getattr(importlib.import_module(f"{package}.{module}"), function)
