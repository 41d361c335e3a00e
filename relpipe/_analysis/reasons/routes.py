"""How a reason speaks of a path: `its driver's results` for `drivers.results`."""

import re
from collections.abc import Sequence

from relpipe._core.names import plural, singular
from relpipe._features.wording import Reached
from relpipe._paths.paths import Hop, JoinPath, hop_name
from relpipe._questions.task import Task
from relpipe._schema import vocabulary

_SHORTEST_ROLE = 3  # letters. A key such as `a` or `b` names no role


def plain_words(name: str) -> str:
    """Return a column's name as lower-case words, without those that only say "key": SupportRepId is support rep."""
    parts = _parts(name)
    if not vocabulary.is_id(name):
        return " ".join(parts)
    return " ".join(it.removesuffix("id") if len(parts) == 1 else it for it in parts if it not in vocabulary.ID)


def table_noun(table: str, *, many: bool = False) -> str:
    """Return what one row of a table is called, or several: OrderDetails gives order detail."""
    words = " ".join(_parts(table)) or table
    return plural(words) if many else singular(words)


def own_hops(task: Task, hops: Sequence[Hop]) -> Sequence[Hop]:
    """Return the hops from the row that a reason calls "it". A forecast's example stands for the row asked about."""
    is_example = task.rows.origin.name != task.target.table.name
    return hops[1:] if is_example and hops and hops[0].forward else hops


def hop_noun(task: Task, hop: Hop, *, many: bool = False) -> str:
    """Name the rows across a hop, with their role if several keys join the two tables."""
    noun = table_noun(hop.far[0], many=many)
    if hop_name(hop, task.paths.keys) == hop.far[0] or is_to_peers(hop):
        return noun
    role = role_of(hop)
    if not hop.forward:
        return f"{noun} as {role}" if len(role) >= _SHORTEST_ROLE else f"{noun} in column {hop.key.columns[0]}"
    if len(role) < _SHORTEST_ROLE:
        return f"linked {noun}"
    return f"{role.removesuffix(table_noun(hop.far[0])).strip()} {noun}".strip()


def role_of(hop: Hop) -> str:
    """Return the words of a hop's key."""
    return plain_words(hop.key.columns[-1]) or hop.key.columns[-1]


def is_to_peers(hop: Hop) -> bool:
    """Return whether a hop leads to the rows of its own table that have the same value."""
    return hop.near == hop.far


def reached_by(task: Task, hops: Sequence[Hop], adjective: str = "") -> Reached:
    """Name the rows at the end of some of `own_hops`. Steps down to children are passed over, but for the last."""
    if not hops:
        return Reached()
    before = list(hops[:-1])
    while before and before[-1].many and not before[-1].forward:
        before.pop()
    many = any(hop.many for hop in hops)
    owner = reached_by(task, before)
    return Reached(str(owner), f"{adjective} {hop_noun(task, hops[-1], many=many)}".strip(), many, owner.many)


def rows_of_paths(task: Task) -> dict[str, Reached]:
    """Name the rows of each path, by its name. Of several that would be called alike, the longer say their way."""
    found: dict[str, Reached] = {}
    for path in task.paths.indirect:
        rows = reached_by(task, own_hops(task, path.hops))
        if rows.noun and str(rows) in map(str, found.values()):
            rows = rows._replace(noun=f"{rows.noun} by way of {_way(task, path)}")
        found[path.name] = rows._replace(has_repeats=_has_repeats(task, own_hops(task, path.hops)))
    return found


def _has_repeats(task: Task, hops: Sequence[Hop]) -> bool:
    """Return whether a path can reach one row twice: by going up to a parent from several children of one row."""
    for place, hop in enumerate(hops):
        earlier = [it for it in hops[:place] if it.many]
        if not (hop.forward and earlier):
            continue
        pair = {*earlier[0].far[1], *hop.near[1]}
        primary = task.database.tables[hop.near[0]].primary_key
        is_listed_once = earlier == [hops[place - 1]] and bool(primary) and pair >= set(primary)
        if not is_listed_once:
            return True
    return False


def _way(task: Task, path: JoinPath) -> str:
    hops = own_hops(task, path.hops)
    return " and ".join(hop_noun(task, hop, many=hop.many) for hop in hops[:-1]) or role_of(hops[-1])


def _parts(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
