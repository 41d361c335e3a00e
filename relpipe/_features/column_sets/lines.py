"""A quantity times a price, summed over a row's lines. The price may be in a line's parent, such as its product."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

from relpipe._engines import sql
from relpipe._features.attributes import Attribute, steady_columns
from relpipe._features.column_sets.dates import is_year
from relpipe._paths.paths import JoinPath
from relpipe._questions.task import Task
from relpipe._schema.profiles import Profile

_LARGEST_QUANTITY = 10_000
_MOST_AMOUNTS = 5  # in a table of lines. One with more holds measurements
_MOST_QUANTITIES = 2  # that are tried, since a discount or a line number can look like one
_MOST_PRICES = 3  # of a path


@dataclass(frozen=True)
class LineTotal:
    """Its `columns` are the price, in the path's last table, and the quantity, there or in the table before."""

    path: str
    columns: tuple[str, ...]
    is_across: bool  # whether the quantity is in the table before
    is_amount = True

    def attributes(self, task: Task, path: JoinPath) -> Iterator[Attribute]:
        price, quantity = self.columns
        table = task.database.tables[path.table]
        lines = task.database.tables[path.hops[-1].near[0]] if self.is_across else table
        number = table.profiles[price].as_number(sql.name(price))
        factor = lines.profiles[quantity].as_number(sql.name(quantity))
        prefix = path.name.rpartition(".")[0] + "." if self.is_across else path.prefix
        yield Attribute(
            f"{prefix}{quantity} * {path.prefix}{price}",
            path,
            "total",
            price,
            number=number if self.is_across else sql.text("{price} * {factor}", price=number, factor=factor),
            also=() if self.is_across else (quantity,),
            times=quantity if self.is_across else None,
            subject=f"{quantity} times {price}",
        )


def find_line_totals(task: Task) -> Iterator[LineTotal]:
    """Yield those of the row's own children."""
    for lines in task.paths.indirect:
        if len(lines.hops) != 1 or lines.hops[0].forward or not lines.many:
            continue
        amounts = _amounts(task, lines)
        counts = [name for name, it in amounts.items() if it.family == "whole" and it.high <= _LARGEST_QUANTITY]
        if not counts or len(amounts) > _MOST_AMOUNTS:
            continue
        quantities = sorted(counts, key=lambda name: (amounts[name].low == 0, amounts[name].high))[:_MOST_QUANTITIES]
        parents = [
            path
            for path in task.paths.indirect
            if path.hops[:-1] == lines.hops and path.hops[-1].forward and not path.hops[-1].many
        ]
        for (rank, quantity), path in itertools.product(enumerate(quantities), [lines, *parents]):
            taken = quantities[: rank + 1] if path is lines else []
            prices = {name: it for name, it in _amounts(task, path).items() if name not in taken}
            likeliest = sorted(prices, key=lambda name: (prices[name].family != "real", -prices[name].high))
            yield from (
                LineTotal(path.name, (price, quantity), path is not lines) for price in likeliest[:_MOST_PRICES]
            )


def _amounts(task: Task, path: JoinPath) -> dict[str, Profile]:
    profiles, columns = task.database.tables[path.table].profiles, task.database.columns[path.table]
    return {
        name: profile
        for name in steady_columns(task, path)
        if columns[name].kind in ("number", "weight")
        and 0 <= (profile := profiles[name]).low < profile.high < 1e12
        and not is_year(profile)
    }
