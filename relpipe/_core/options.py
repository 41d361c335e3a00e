"""The options of a run, checked once and grouped by the stage that reads them."""

import numbers
import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, TypedDict, TypeVar

from relpipe._core.errors import UsageError
from relpipe._core.names import quoted, suggestion

FilePath = str | os.PathLike[str]
AGGREGATES = ("count", "mode", "exists", "proportion")
WEIGHT_LEARNINGS = ("discriminative", "generative")
INFERENCES = ("mc-sat", "gibbs", "map")
SELECTIONS = ("difference", "quotient", "relevance")
TRANSFORMS = ("links-to-groups", "entities-to-links")
SPLITS = ("kfold", "snowball", "temporal", "group")
TESTS = ("corrected", "paired")
NULLS = ("independence", "uniform")
ENGINES = ("duckdb", "spark")
_MOST_THREADS = 1024


def check_choice(option: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise UsageError(f"there is no {option} {quoted(value)}. {suggestion(str(value), list(choices))}")


def check_whole(option: str, value: object, least: int, most: int = 2**63) -> None:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or not least <= int(value) <= most:
        bounds = f"of at least {least}" if most == 2**63 else f"from {least} to {most}"
        raise UsageError(f"--{option.replace('_', '-')} takes a whole number {bounds}, not {value!r}.")


def as_tuple(value: str | Sequence[str]) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else tuple(str(each) for each in value)


def how_many(features: int | str, of: int) -> int:
    """The count that a value of --features stands for."""
    text = str(features).strip()
    if re.fullmatch("0*[1-9][0-9]{0,17}", text):
        return int(text)
    if re.fullmatch(r"[0-9]*\.?[0-9]+ *%", text) and 0 < float(text[:-1]) <= 100:
        return max(int(of * float(text[:-1]) / 100 + 0.5), 1)
    raise UsageError(f"--features takes a count, a share such as 10%, or auto, not {features!r}.")


def _in_bytes(option: str, size: int | str, least: str) -> int:
    """A number is bytes already."""

    def count(text: str) -> float:
        found = re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]+)?) *(?:([kmgt])(i?))?b?", text.strip().lower())
        return float(found[1]) * (1024 if found[3] else 1000) ** " kmgt".index(found[2] or " ") if found else 0

    if not count(least) <= count(str(size)) < 2**60:
        raise UsageError(f"{option} takes a size of at least {least}, such as 500MB or 2GB, not {size!r}.")
    return int(count(str(size)))


@dataclass(frozen=True)
class SourceOptions:
    """How a source is read, and with how much of the machine."""

    schema: FilePath | None = None
    ignore: str | Sequence[str] = ()
    encoding: str | None = None
    engine: str = "duckdb"
    threads: int | None = None
    memory_limit: int | str | None = None
    master: str | None = None
    max_collect: int | str | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "ignore", as_tuple(self.ignore or ()))
        check_choice("engine", self.engine, ENGINES)
        if self.threads is not None:
            check_whole("threads", self.threads, 1, _MOST_THREADS)
        if self.memory_limit is not None:
            object.__setattr__(self, "memory_limit", _in_bytes("--memory-limit", self.memory_limit, "50MB"))
        if self.max_collect is not None:
            object.__setattr__(self, "max_collect", _in_bytes("--max-collect", self.max_collect, "1kB"))
        if self.master is not None:
            object.__setattr__(self, "engine", "spark")

    def overridden_by(self, other: "SourceOptions") -> "SourceOptions":
        ignore = tuple(dict.fromkeys([*self.ignore, *other.ignore]))
        later = ("schema", "encoding", "threads", "memory_limit", "master", "max_collect")
        engine = self.engine if other.engine == ENGINES[0] else other.engine
        return replace(
            self, ignore=ignore, engine=engine, **{name: getattr(other, name) or getattr(self, name) for name in later}
        )


@dataclass(frozen=True)
class TaskOptions:
    """Which labels, paths and features a task takes from the source. docs/limits.md explains the limits."""

    missing: str | Sequence[str] | None = None
    time: str | None = None
    transform: str | None = None
    depth: int = 3
    max_paths: int = 200
    max_features: int = 500_000
    max_classes: int = 500
    max_cells: int | None = None

    def __post_init__(self) -> None:
        if self.missing is not None:
            object.__setattr__(self, "missing", as_tuple(self.missing))
        if self.transform is not None:
            check_choice("transform", self.transform, TRANSFORMS)
        for option, least in (("depth", 0), ("max_paths", 0), ("max_features", 1), ("max_classes", 2)):
            check_whole(option, getattr(self, option), least)
        if self.max_cells is not None:
            check_whole("max_cells", self.max_cells, 1)


@dataclass(frozen=True)
class MethodOptions:
    """How a method learns and infers. None leaves the choice to the method."""

    learner: Any = None
    seed: int = 0
    aggregate: str | None = None
    hops: int = 1
    exact_hops: bool = False
    iterations: int | None = None
    burn_in: int = 100
    samples: int = 1000
    rules: FilePath | None = None
    weight_learning: str = "discriminative"
    inference: str = "mc-sat"
    max_groundings: int = 20_000_000
    features: int | str | None = None  # a count, a percentage such as "10%", or "auto"
    selection: str = "difference"
    select_links: bool = False
    balance: bool = False

    @property
    def selects(self) -> bool:
        return self.features is not None or self.select_links

    def __post_init__(self) -> None:
        check_choice("selection", self.selection, SELECTIONS)
        if self.features is not None and self.features != "auto":
            how_many(self.features, 1)
        check_whole("seed", self.seed, 0, 2**32 - 1)
        for option, least in (("hops", 1), ("burn_in", 0), ("samples", 1), ("max_groundings", 1)):
            check_whole(option, getattr(self, option), least)
        check_choice("weight learning", self.weight_learning, WEIGHT_LEARNINGS)
        check_choice("inference", self.inference, INFERENCES)
        if self.iterations is not None:
            check_whole("iterations", self.iterations, 1)
        if self.aggregate is not None:
            check_choice("aggregate", self.aggregate, AGGREGATES)


@dataclass(frozen=True)
class EvaluationOptions:
    """Which rows an evaluation hides, and how it compares methods."""

    split: str = "kfold"
    split_by: str | None = None
    folds: int = 5
    repeats: int = 1
    known: Sequence[float] = ()  # percentages; with any, the test rows form their own graph
    test: str = "corrected"

    def __post_init__(self) -> None:
        check_choice("split", self.split, SPLITS)
        check_choice("test", self.test, TESTS)
        check_whole("folds", self.folds, 2)
        check_whole("repeats", self.repeats, 1, 1000)
        if (self.split_by is None) == (self.split in ("temporal", "group")):
            raise UsageError("--split-by COLUMN goes with --split temporal or --split group, and they need it.")


def percentages(known: str | float | Sequence[float] | None) -> tuple[float, ...]:
    parts = known.split(",") if isinstance(known, str) else [known] if isinstance(known, numbers.Real) else known
    try:
        shares = [float(str(each).strip().removesuffix("%")) for each in (() if parts is None else parts)]  # type: ignore[union-attr]
    except (TypeError, ValueError):
        shares = [-1]
    if not all(each == 0 or 1 <= each < 100 for each in shares):  # 0.3 was surely meant as 30
        raise UsageError(f"--known takes percentages, 0 or from 1 to under 100, such as 0,30,90, not {known!r}.")
    return tuple(dict.fromkeys(shares))


class TaskKeywords(TypedDict, total=False):
    missing: str | Sequence[str] | None
    time: str | None
    transform: str | None
    depth: int
    max_paths: int
    max_features: int
    max_classes: int
    max_cells: int | None


class SelectionKeywords(TaskKeywords, total=False):
    aggregate: str | None
    selection: str
    select_links: bool


class LearningKeywords(SelectionKeywords, total=False):
    hops: int
    exact_hops: bool
    iterations: int | None
    burn_in: int
    samples: int
    rules: FilePath | None
    weight_learning: str
    inference: str
    max_groundings: int
    features: int | str | None
    balance: bool


Group = TypeVar("Group", TaskOptions, MethodOptions)


def pick(group: type[Group], options: Mapping[str, Any]) -> Group:
    return group(**{each.name: options[each.name] for each in fields(group) if each.name in options})


def check_known(options: Collection[str], allowed: Collection[str]) -> None:
    for option in options:
        if option not in allowed:
            raise TypeError(f"unexpected keyword argument {quoted(option)}. {suggestion(option, list(allowed))}")
