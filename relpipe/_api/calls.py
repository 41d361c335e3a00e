"""What every public function does around its own work: open the source, set up the task, keep the workspace."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from threadpoolctl import threadpool_limits

from relpipe._core import parallel
from relpipe._core.options import FilePath, SourceOptions
from relpipe._graph.dataset import Dataset
from relpipe._persistence.workspace import publish
from relpipe._schema.catalog import Catalog, Database
from relpipe._schema.database import StagedDatabase


@contextmanager
def opened(source: object, reading: SourceOptions) -> Iterator[Catalog]:
    """The source's catalog. The block's work, too, keeps to the threads that were asked for."""
    with _catalog_of(source, reading) as catalog, parallel.limited(catalog.options.threads):
        yield catalog


@contextmanager
def _catalog_of(source: object, reading: SourceOptions) -> Iterator[Catalog]:
    """A Database's own, unless this call reads the source differently."""
    if isinstance(source, Database):
        catalog = source._catalog
        catalog.check_open()
        if (merged := catalog.options.overridden_by(reading)) != catalog.options:
            catalog = Catalog(catalog.given, merged, shared=False)
    else:
        catalog = Catalog(source, reading, shared=False)
    try:
        yield catalog
    finally:
        if not catalog.shared:
            catalog.close()


def keep_workspace(workspace: FilePath | None, catalog: Catalog, content: Dataset | StagedDatabase) -> None:
    if workspace is None:
        return
    path = Path(workspace).expanduser()
    catalog.refuse_to_overwrite(path)
    if isinstance(content, Dataset):
        content.build_all_views()
        publish(path, content.plan.database, content.views)
    else:
        publish(path, content, None)


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """BLAS adds in another order with another number of threads, and on these small products one is fastest anyway."""
    import scipy.linalg  # noqa: F401  (only a library that is already loaded can be limited)

    with threadpool_limits(1):
        yield
