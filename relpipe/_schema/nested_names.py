"""Looking up a name such as order_items before staging. Only the cells of `order` show whether it has such a table."""

from collections.abc import Callable, Sequence
from contextlib import closing, suppress

from relpipe._core import log
from relpipe._core.errors import DataError
from relpipe._engines import sql
from relpipe._engines.duckdb import DuckDB
from relpipe._io.source import Layout, SourceTable
from relpipe._schema.nesting import with_nested_tables


class NestedNames:
    """The nested tables that have been found so far. A table is read for them only if a user names one."""

    def __init__(self, tables: Sequence[SourceTable], layout_of: Callable[[str], Layout]) -> None:
        self.roots: dict[str, str] = {}  # for each nested table, the source's table that it comes from
        self._tables = tables
        self._layout_of = layout_of
        self._searched: set[str] = set()

    def search(self, reference: str) -> None:
        """Find the nested tables that a table's name, or a "table.column", may mean."""
        folded = reference.strip().casefold()
        if any(f"{folded}.".startswith(f"{table.name.casefold()}.") for table in self._tables):
            return
        for table in self._tables:
            if folded.startswith(f"{table.name.casefold()}_") and table.name not in self._searched:
                self._searched.add(table.name)
                self.roots |= dict.fromkeys(self._nested_in(table), table.name)

    def _nested_in(self, table: SourceTable) -> list[str]:
        layout, taken = self._layout_of(table.name), [other.name for other in self._tables]
        # Whatever is wrong with the table is reported when it is staged.
        with closing(DuckDB()) as engine, log.recorded([], silent=True), suppress(DataError):
            table.load(engine, sql.table(table.name), layout)
            family = with_nested_tables(engine, table, layout, taken, lambda *_: True)
            return [nested.name for nested in family[1:]]
        return []
