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
        self.messages: list[log.Note] = []
        self._engines = ExitStack()  # closed early where the rest of the work is in memory

    def __enter__(self) -> Self:
        self.enter_context(log.recorded(self.messages))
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
        if isinstance(source, Database):
            catalog = source._catalog
            catalog.check_open()
            if (merged := catalog.options.overridden_by(options)) != catalog.options:
                catalog = Catalog(catalog.given, merged, shared=False)
        else:
            catalog = Catalog(source, options, shared=False)
        if not catalog.shared:
            self._engines.enter_context(closing(catalog))
        self.options.source = catalog.options
        self.enter_context(parallel.limited(catalog.options.threads))
        return catalog

    def refuse_spark(self) -> None:
        """Raise before any work, if items are to be recommended on Spark."""
        if self.options.source.engine == "spark" or self.catalog.session is not None:
            raise UsageError(
                "items are recommended on one machine, and not on Spark. Leave out the engine, and pass files or a "
                "database. Millions of rows fit."
            )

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
