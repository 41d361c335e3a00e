"""Where the tables and keys stand in the drawing of the schema: direct links above the target, other tables below."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from relpipe._core.schema import ForeignKey
from relpipe._features.plan import Plan

WIDTH, HEIGHT = 132, 46  # of a table
_ACROSS, _DOWN, _MARGIN = 152, 96, 28
_MOST_DRAWN = 30


@dataclass(frozen=True)
class Box:
    """One table of the drawing."""

    name: str
    rows: int
    kind: str  # target, direct or indirect
    x: float  # of its middle
    y: float


@dataclass(frozen=True)
class Arrow:
    """A line from a foreign key to the table that it refers to."""

    name: str
    kind: str
    curve: str


@dataclass(frozen=True)
class Diagram:
    """The drawing of a task's tables and keys."""

    width: float
    height: float
    boxes: list[Box]
    arrows: list[Arrow]
    undrawn: list[str]  # tables in use, past the limit
    unused: list[str]


def lay_out(plan: Plan) -> Diagram:
    """Place the tables that a task uses, each by its distance from the target's."""
    paths, home = plan.paths, plan.target.table.name
    level, parent = {home: 0} | {path.table: -1 for path in paths.direct if path.table != home}, {}
    for path in sorted(paths.indirect[1:], key=lambda each: len(each.hops)):
        if path.table not in level:
            level[path.table], parent[path.table] = len(path.hops), path.hops[-1].near[0]
    levels: dict[int, list[str]] = defaultdict(list)
    for table in list(level)[:_MOST_DRAWN]:
        levels[level[table]].append(table)
    width = max(map(len, levels.values())) * _ACROSS + 2 * _MARGIN
    boxes: dict[str, Box] = {}
    for row, (depth, tables) in enumerate(sorted(levels.items())):
        kind = "target" if depth == 0 else "direct" if depth < 0 else "indirect"
        for at, table in enumerate(sorted(tables, key=lambda it: boxes[parent[it]].x if it in parent else 0)):
            x, y = width / 2 + (at - (len(tables) - 1) / 2) * _ACROSS, HEIGHT / 2 + 4 + row * _DOWN
            boxes[table] = Box(table, plan.database.tables[table].rows, kind, x, y)

    keys = {hop.key: "indirect" for path in paths.indirect for hop in path.hops}
    keys |= {key: "direct" for path in paths.direct for key in (path.source, path.target) if key}
    drawn = [key for key in keys if key.table in boxes and key.references in boxes]
    between, passed, arrows = Counter(map(_ends, drawn)), Counter[frozenset[str]](), []
    for key in drawn:
        shift = 22 * (passed[_ends(key)] - (between[_ends(key)] - 1) / 2)
        passed[_ends(key)] += 1
        name = f"{key.table}.{'+'.join(key.columns)} refers to {key.references}"
        arrows.append(Arrow(name, keys[key], _curve(boxes[key.table], boxes[key.references], shift)))
    height = (len(levels) - 1) * _DOWN + HEIGHT + _MARGIN + 4
    unused = [name for name in plan.database.tables if name not in level]
    return Diagram(width, height, list(boxes.values()), arrows, list(level)[_MOST_DRAWN:], unused)


def _ends(key: ForeignKey) -> frozenset[str]:
    return frozenset((key.table, key.references))


def _curve(start: Box, end: Box, shift: float) -> str:
    if start is end:
        x, reach = start.x + WIDTH / 2, 36 + shift / 2
        return f"M{x} {start.y - 12} C{x + reach} {start.y - 24} {x + reach} {start.y + 24} {x + 2} {start.y + 12}"
    lean = max(min((end.x - start.x) / 8, 40), -40)  # so that the arrows into one table do not all meet in a point
    x0, x1, down = start.x + shift + lean, end.x + shift - lean, 1 if end.y > start.y else -1
    if start.y == end.y:
        y = start.y + HEIGHT / 2
        return f"M{x0} {y} C{x0} {y + 30} {x1} {y + 30} {x1} {y + 2}"
    y0, y1 = start.y + down * HEIGHT / 2, end.y - down * (HEIGHT / 2 + 2)
    return f"M{x0} {y0} C{x0} {(y0 + y1) / 2} {x1} {(y0 + y1) / 2} {x1} {y1}"
