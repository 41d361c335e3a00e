"""One call of a public function: its options, its open source and its messages. It loads nothing that learns."""

from collections.abc import Mapping
from contextlib import ExitStack, closing
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from relpipe._core import log, parallel
from relpipe._core.errors import UsageError
from relpipe._core.files import check_folder
from relpipe._core.options import FilePath, Options
from relpipe._engines.namespace import Namespace
from relpipe._persistence.workspace import publish
from relpipe._schema.catalog import Catalog, Database
from relpipe._schema.database import StagedDatabase


class Call(ExitStack):
    """The constructor checks the options, and the `with` block holds the resources."""

    def __init__(self, command: str, arguments: Mapping[str, Any]) -> None:
        """`arguments` are the function's own, as `locals()` gives them."""
        super().__init__()
        self.options, self._source = Options(command, arguments), arguments["source"]
        self._asks_for_items = asks_for_items(command, arguments)
        self._command = command
        self.messages: list[log.Note] = []
        self._engines = ExitStack()  # closed early where the rest of the work is in memory

    def __enter__(self) -> Self:
        self.enter_context(log.recorded(self.messages))
        self.enter_context(log.working(f"Running {self._command}"))  # also between the stages that have a bar
        self.push(self._engines)
        return self

    @property
    def warnings(self) -> tuple[str, ...]:
        """The warnings of the call so far."""
        return log.warnings_in(self.messages)

    @cached_property
    def catalog(self) -> Catalog:
        """The open source. That of a `Database` is shared, unless this call reads it differently."""
        source, options = self._source, self.options.source
        if self._asks_for_items and options.engine == "spark":  # before opening the source starts a session
            raise _not_on_spark()
        if isinstance(source, Database):
            catalog = source._catalog
            catalog.check_open()
            if (merged := catalog.options.overridden_by(options)) != catalog.options:
                catalog = Catalog(catalog.given, merged, shared=False)
        else:
            catalog = Catalog(source, options, shared=False)
        if not catalog.shared:
            self._engines.enter_context(closing(catalog))
        if self._asks_for_items and catalog.session is not None:
            raise _not_on_spark()
        self.options.source = catalog.options
        self.enter_context(parallel.limited(catalog.options.threads))
        return catalog

    def writable(self, output: FilePath | None) -> Path | None:
        """Return a file's path, having checked that its folder exists and that it is no part of the source."""
        if path := None if output is None else Path(output).expanduser():
            check_folder(path)
            self.catalog.refuse_to_overwrite(path)
        return path

    def keep_tables(self, database: StagedDatabase, views: Namespace | None = None) -> None:
        """Copy the tables, and any views, to the workspace if one was asked for."""
        if self.options.outputs.workspace is not None:
            path = Path(self.options.outputs.workspace).expanduser()
            self.catalog.refuse_to_overwrite(path)
            publish(path, database, views)


def asks_for_items(command: str, arguments: Mapping[str, Any]) -> bool:
    """Return whether lists of items answer a call's question. A model among its arguments must have been loaded."""
    given = {**arguments, **(arguments.get("options") or {})}
    return command == "recommend" or bool(given.get("items")) or getattr(given.get("model"), "_lists_items", False)


def _not_on_spark() -> UsageError:
    return UsageError(
        "items are recommended on one machine, and not on Spark. Leave out the engine, and pass files or a database. "
        "The events need not fit in memory."
    )
