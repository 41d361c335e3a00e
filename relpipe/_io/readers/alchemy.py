"""Reading Alchemy's format: .db files of ground facts, and perhaps a .mln file that declares the predicates' types."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from relpipe._core import log
from relpipe._core.errors import DataError
from relpipe._core.names import counted, distinct_names, quoted
from relpipe._core.schema import ForeignKey
from relpipe._io.readers.text_files import filled_lines, read_text
from relpipe._io.source import SourceTable, rows_loader

_COMMENT_OR_STRING = re.compile(r'("[^"\n]*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
_CONSTANT = r'"[^"]+"|[^\s,()"]+'
_FACT = re.compile(rf"([!?]?)\s*(\w[\w-]*)\s*\(\s*((?:{_CONSTANT})(?:\s*,\s*(?:{_CONSTANT}))*)\s*\)\s*\.?")
_DECLARATION = re.compile(r"\*?(\w[\w-]*)\s*\(\s*(\w+!?(?:\s*,\s*\w+!?)*)\s*\)")
_TRUTH = {"": "true", "!": "false", "?": "?"}


class _Fact(NamedTuple):
    """One ground fact, and the place where it is stated."""

    predicate: str
    constants: tuple[str, ...]
    truth: str
    file: str
    where: str


def alchemy_tables(databases: Sequence[Path], programs: Sequence[Path], encoding: str | None) -> list[SourceTable]:
    """Read the facts as one table for each type, and one for each predicate of two or more arguments."""
    facts = [fact for path in databases for fact in _facts(path, encoding)]
    declared: dict[str, tuple[str, ...]] = {}
    for path in programs:
        for _, line in _statements(path, encoding):
            if found := _DECLARATION.fullmatch(line):  # a later line of this shape is a unit clause
                declared.setdefault(found[1], tuple(re.findall(r"\w+", found[2])))
    _check(facts, declared)
    types = _infer_types(facts, declared)

    members: dict[str, dict[str, str]] = {name: {} for signature in types.values() for name in signature}
    by_predicate: dict[str, dict[tuple[str, ...], str]] = {predicate: {} for predicate in types}
    for fact in facts:
        by_predicate[fact.predicate][fact.constants] = fact.truth
        for name, constant in zip(types[fact.predicate], fact.constants, strict=True):
            members[name].setdefault(constant, fact.file)

    relations = [predicate for predicate, signature in types.items() if len(signature) > 1]
    table_names = distinct_names([*members, *relations])
    type_tables = dict(zip(members, table_names, strict=False))
    tables = [
        _type_table(type_tables[name], files, {p: by_predicate[p] for p in types if types[p] == (name,)})
        for name, files in members.items()
    ]
    for predicate, table in zip(relations, table_names[len(members) :], strict=True):
        tables.append(_relation_table(table, [type_tables[name] for name in types[predicate]], by_predicate[predicate]))
    return tables


def _statements(path: Path, encoding: str | None) -> list[tuple[str, str]]:
    """Return the place and the text of each line that holds more than a comment."""
    text = _COMMENT_OR_STRING.sub(lambda found: found[1] or "\n" * found[0].count("\n"), read_text(path, encoding))
    return [(where, line.strip()) for where, line in filled_lines(text, path)]


def _facts(path: Path, encoding: str | None) -> Iterator[_Fact]:
    for where, line in _statements(path, encoding):
        found = _FACT.fullmatch(line)
        if found is None:
            raise DataError(f"{where} is not a fact such as advisedBy(Ann, Bo): {quoted(line[:60])}. Correct it.")
        constants = tuple(constant.strip('"') for constant in re.findall(_CONSTANT, found[3]))
        yield _Fact(found[2], constants, _TRUTH[found[1]], path.stem, where)


def _check(facts: Sequence[_Fact], declared: dict[str, tuple[str, ...]]) -> None:
    """Raise if a fact has the wrong number of arguments, or contradicts an earlier one."""
    arity = {predicate: len(signature) for predicate, signature in declared.items()}
    earlier: dict[tuple[str, tuple[str, ...]], _Fact] = {}
    for fact in facts:
        expected = arity.setdefault(fact.predicate, len(fact.constants))
        if len(fact.constants) != expected:
            raise DataError(f"{fact.where}: {fact.predicate} takes {counted(expected, 'argument')}. Correct the fact.")
        first = earlier.setdefault((fact.predicate, fact.constants), fact)
        if first.truth != fact.truth:
            raise DataError(f"{fact.where} contradicts {first.where}. Remove one of the two.")


def _infer_types(facts: Sequence[_Fact], declared: dict[str, tuple[str, ...]]) -> dict[str, tuple[str, ...]]:
    """Return the argument types of each predicate.

    Undeclared arguments that share a constant have one type, which is named after its constants if they start alike.
    """
    constants: dict[tuple[str, int], set[str]] = defaultdict(set)
    for fact in facts:
        for place, constant in enumerate(fact.constants):
            constants[fact.predicate, place].add(constant)
    groups: list[tuple[list[tuple[str, int]], set[str]]] = []
    for argument, seen in constants.items():
        touching = [group for group in groups if not group[1].isdisjoint(seen)]
        groups = [group for group in groups if group not in touching]
        places = [member for group in touching for member in group[0]]
        groups.append(([*places, argument], seen.union(*(group[1] for group in touching))))

    type_of = {}
    for places, seen in groups:
        stated = [declared[predicate][place] for predicate, place in places if predicate in declared]
        stem = re.match(r"[^\W\d_]*", os.path.commonprefix(sorted(seen)))  # noqa: RUF071
        shared = stem[0].lower() if stem and len(seen) > 1 and len(stem[0]) > 2 else None
        predicate, place = min(places)
        name = stated[0] if stated else shared or ("entity" if len(groups) == 1 else f"{predicate}_{place + 1}")
        type_of.update(dict.fromkeys(places, name))
    arity = {fact.predicate: len(fact.constants) for fact in facts}
    inferred = {predicate: tuple(type_of[predicate, at] for at in range(count)) for predicate, count in arity.items()}
    return inferred | declared


def _type_table(name: str, files: dict[str, str], unary: dict[str, dict[tuple[str, ...], str]]) -> SourceTable:
    """Build the table of a type's constants, with a column for each predicate of one argument."""
    header = distinct_names(["id", "source", *unary])
    # An unstated fact is false, unless the predicate has a negated fact: then it is unknown, and can be predicted.
    unstated = [None if "false" in stated.values() else "false" for stated in unary.values()]
    rows = [
        [
            constant,
            *(stated.get((constant,), rest) for stated, rest in zip(unary.values(), unstated, strict=True)),
            file,
        ]
        for constant, file in files.items()
    ]
    return SourceTable(
        name,
        rows_loader(["id", *header[2:], "source"], rows),
        primary_key=("id",),
        complete=True,
        kinds={"source": "category"},
        closed_world=frozenset(header[2:]),
    )


def _relation_table(name: str, parents: Sequence[str], stated: dict[tuple[str, ...], str]) -> SourceTable:
    """Build the table of a predicate's true facts, with a foreign key for each argument."""
    header = distinct_names(
        f"{parent}{parents[: at + 1].count(parent)}" if parents.count(parent) > 1 else parent
        for at, parent in enumerate(parents)
    )
    rows = [constants for constants, truth in stated.items() if truth == "true"]
    if unknown := sum(truth == "?" for truth in stated.values()):
        log.warn(f"{counted(unknown, 'unknown fact')} of {quoted(name)} read as false: only a column can be missing.")
    # samePerson(x, x) says nothing, and following it would only repeat every path.
    identity = bool(rows) and all(len(set(constants)) == 1 for constants in rows)
    keys = tuple(
        ForeignKey(name, (column,), parent, ("id",), reason="the argument's type")
        for column, parent in zip(header, parents, strict=True)
    )
    kinds = dict.fromkeys(header, "ignored") if identity else {}
    return SourceTable(name, rows_loader(header, rows), foreign_keys=keys, complete=True, kinds=kinds)  # type: ignore[arg-type]
