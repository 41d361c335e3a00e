"""Parsing formulas, one a line, into clauses. docs/methods.md gives the subset of Alchemy's syntax."""

import itertools
import json
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, NoReturn

from relpipe._core.errors import DataError
from relpipe._core.names import quoted

EQUALS = "="
_MOST_CLAUSES = 256
_MOST_NESTING = 40
_HEAVIEST = 1000

_STRING = r'"(?:[^"\\\n]|\\.)*"'
_COMMENT_OR_STRING = re.compile(rf"({_STRING})|//[^\n]*|/\*.*?\*/", re.DOTALL)
_TOKEN = re.compile(rf"{_STRING}|<=>|=>|!=|-?\d+\.\d+|-?\w[\w'-]*|\S")
_WEIGHT = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)(?=[\s(!])")
_TYPE = re.compile(r"\w+\s*=\s*\{.*\}")
_DECLARATION = re.compile(r"\*?(\w[\w-]*)\s*\(\s*([a-z]\w*!?(?:\s*,\s*[a-z]\w*!?)*)\s*\)")


class Term(NamedTuple):
    """A variable or a constant."""

    text: str
    variable: bool


class Literal(NamedTuple):
    """An atom, or the negation of one."""

    predicate: str
    terms: tuple[Term, ...]
    positive: bool = True


Clause = tuple[Literal, ...]
# A formula, as the function from its truth value to the clauses that say so.
_Parsed = Callable[[bool], list[Clause]]


@dataclass(frozen=True)
class Formula:
    """One rule, in conjunctive normal form."""

    where: str
    template: str  # its text, with a numbered gap for the value of each + variable
    clauses: tuple[Clause, ...]
    each: tuple[str, ...]  # the + variables
    weight: float | None  # None is to be learned; infinity is hard

    @property
    def literals(self) -> list[Literal]:
        return [literal for clause in self.clauses for literal in clause]


def written(constant: str) -> str:
    """Spell a constant as a rule must, which is in quotes unless it is a capitalized word or a whole number."""
    return constant if re.fullmatch(r"[A-Z][A-Za-z0-9_]*|[0-9]+", constant) else quoted(constant)


def unwritten(constant: str) -> str:
    """Undo `written`."""
    return str(json.loads(constant)) if constant.startswith('"') else constant


def parse(text: str, name: str) -> list[Formula]:
    """Parse the formulas of a rules file, and skip its declarations. `name` names the file in messages."""
    formulas: list[Formula] = []
    seen: set[str] = set()
    text = _COMMENT_OR_STRING.sub(lambda found: found[1] or "\n" * found[0].count("\n"), text)
    for number, line in enumerate(map(str.strip, text.split("\n")), start=1):
        declared = _DECLARATION.fullmatch(line)
        # As in Alchemy, a predicate's first bare mention declares it; but nobody names a type by one letter.
        if declared and declared[1] not in seen and re.search(r"\w\w", declared[2]):
            seen.add(declared[1])
        elif line and not _TYPE.fullmatch(line):
            formulas.append(_Parser(line, f"{name}, line {number}").formula())
            seen |= {literal.predicate for literal in formulas[-1].literals}
    return formulas


class _Parser:
    """A recursive descent parser of one formula. The operators, from the tightest, are ! ^ v => <=>."""

    def __init__(self, line: str, where: str) -> None:
        self._where, self._weight, self._depth = where, None, 0
        if stated := _WEIGHT.match(line):
            self._weight, line = float(stated[1]), line[stated.end() :].strip()
            if abs(self._weight) > _HEAVIEST or line.endswith("."):
                self._refuse(f"a formula has a weight of at most {_HEAVIEST:,}, or a final period if it is hard")
        elif line.endswith("."):
            self._weight, line = math.inf, line[:-1].strip()
        self._line, self._at = line, 0
        self._tokens = list(_TOKEN.finditer(line))
        self._variables: list[tuple[str, int, int]] = []  # each mention, and where it stands
        self._each: dict[str, None] = {}

    def formula(self) -> Formula:
        parsed = self._equivalence()
        if self._next:
            self._expected("an operator: ^, v, => or <=>")
        each, pieces, done = tuple(self._each), [], 0
        for name, start, end in (mention for mention in self._variables if mention[0] in each):
            pieces += [_escaped(self._line[done:start]), f"{{{each.index(name)}}}"]
            done = end
        template = "".join([*pieces, _escaped(self._line[done:])])
        return Formula(self._where, template, tuple(parsed(True)), each, self._weight)

    @property
    def _next(self) -> str:
        return self._tokens[self._at][0] if self._at < len(self._tokens) else ""

    def _take(self, token: str) -> bool:
        found = self._next == token
        self._at += found
        return found

    def _refuse(self, why: str) -> NoReturn:
        raise DataError(f"{self._where}: {why}. docs/methods.md gives the syntax.")

    def _expected(self, what: str) -> NoReturn:
        self._refuse(f"expected {what}, but " + (f"found {quoted(self._next)}" if self._next else "the line ends"))

    def _equivalence(self) -> _Parsed:
        left = self._implication()
        if not self._take("<=>"):
            return left
        right = self._implication()
        if self._next == "<=>":
            self._refuse("a chain of <=> needs parentheses")
        return self._all([self._any([_negated(left), right]), self._any([left, _negated(right)])])

    def _implication(self) -> _Parsed:
        left = self._any(self._series("v", lambda: self._all(self._series("^", self._negation))))
        return self._any([_negated(left), self._nested(self._implication)]) if self._take("=>") else left

    def _series(self, operator: str, operand: Callable[[], _Parsed]) -> list[_Parsed]:
        parts = [operand()]
        while self._take(operator):
            parts.append(operand())
        return parts

    def _nested(self, inner: Callable[[], _Parsed]) -> _Parsed:
        self._depth += 1
        if self._depth > _MOST_NESTING:
            self._refuse(f"a formula nests at most {_MOST_NESTING} deep")
        parsed = inner()
        self._depth -= 1
        return parsed

    def _negation(self) -> _Parsed:
        if self._take("!"):
            return _negated(self._nested(self._negation))
        if self._take("("):
            inner = self._nested(self._equivalence)
            return inner if self._take(")") else self._expected('")"')
        atom = self._atom()
        return lambda truth: [(atom._replace(positive=atom.positive == truth),)]

    def _atom(self) -> Literal:
        name, after = self._next, self._tokens[self._at + 1][0] if self._at + 1 < len(self._tokens) else ""
        if name.upper() in ("EXIST", "EXISTS", "FORALL") and after != "(":
            self._refuse(f"{name} is not supported; every variable is universal")
        if after in ("=", "!="):
            left = self._term()
            self._at += 1
            return Literal(EQUALS, (left, self._term()), after == "=")
        if after[:1] in ("<", ">") and after != "<=>":
            self._refuse("comparisons are not supported; has_feature has each number's quintiles")
        if after != "(" or not re.match(r'\w|".*"', name):
            self._expected("an atom such as cites(x, y)")
        self._at += 2
        terms = [self._term()]
        while self._take(","):
            terms.append(self._term())
        if self._next == "(":
            self._refuse("functions are not supported")
        return Literal(self._unquoted(name), tuple(terms)) if self._take(")") else self._expected('"," or ")"')

    def _term(self) -> Term:
        plus, text = self._take("+"), self._next
        variable = text[:1].islower()
        if not re.match(r'-?\w|".*"', text) or (plus and not variable):
            self._expected("a variable" if plus else "a variable or a constant")
        if variable:
            self._variables.append((text, self._tokens[self._at - plus].start(), self._tokens[self._at].end()))
            self._each |= {text: None} if plus else {}
        self._at += 1
        return Term(self._unquoted(text), variable)

    def _unquoted(self, token: str) -> str:
        try:
            return str(json.loads(token, strict=False)).encode().decode() if token.startswith('"') else token
        except ValueError:
            self._refuse(f"{token} has a stray backslash; write it twice")

    def _all(self, parts: list[_Parsed]) -> _Parsed:
        """Return the conjunction of the parts."""
        return parts[0] if len(parts) == 1 else _negated(self._any([_negated(part) for part in parts]))

    def _any(self, parts: list[_Parsed]) -> _Parsed:
        """Return the disjunction of the parts."""

        def clauses(truth: bool) -> list[Clause]:
            lists = [part(truth) for part in parts]
            if (math.prod if truth else sum)(map(len, lists)) > _MOST_CLAUSES:
                self._refuse(f"the formula makes more than {_MOST_CLAUSES} clauses; split it")
            if not truth:
                return list(itertools.chain(*lists))
            return [tuple(dict.fromkeys(itertools.chain(*picked))) for picked in itertools.product(*lists)]

        return parts[0] if len(parts) == 1 else clauses


def _negated(parsed: _Parsed) -> _Parsed:
    return lambda truth: parsed(not truth)


def _escaped(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")
