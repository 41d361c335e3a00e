"""The cache of embeddings: one SQLite file for each model and pooling, with a vector for the hash of each text."""

import hashlib
import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from relpipe._core import log, parallel
from relpipe._core.errors import DataError, first_line
from relpipe._core.evidence import Floats
from relpipe._core.names import counted, quoted
from relpipe._features.embeddings.model import Embedder

_AT_ONCE, _FOR_A_THREAD = 256, 16  # texts. What an interrupted run has embedded is kept, but for the last of these
_WAIT = 60  # seconds, for another run that is writing


def embeddings(embedder: Embedder, texts: Sequence[str]) -> Floats:
    """Return the vectors of distinct texts. Only those that are not in the cache are computed."""
    vectors = np.empty((len(texts), embedder.length), "<f4")
    keys, new = [hashlib.sha256(text.encode()).digest() for text in texts], []
    with _opened(embedder.fingerprint) as cache:
        for at, key in enumerate(keys):
            if found := cache.execute("select vector from embeddings where text_hash = ?", [key]).fetchone():
                vectors[at] = np.frombuffer(found[0], vectors.dtype)
            else:
                new.append(at)
        for block in (
            log.track(parallel.blocks(len(new), _AT_ONCE), f"Embedding {counted(len(new), 'text')}") if new else ()
        ):
            places = new[block]
            parts = [[texts[at] for at in places[part]] for part in parallel.blocks(len(places), _FOR_A_THREAD)]
            vectors[places] = np.concatenate(parallel.each(embedder.embed, parts))
            with cache:
                rows = [(keys[at], vectors[at].tobytes()) for at in places]
                cache.executemany("insert or replace into embeddings values (?, ?)", rows)
    return vectors


@contextmanager
def _opened(fingerprint: str) -> Iterator[sqlite3.Connection]:
    folder = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "relpipe" / "embeddings"
    path = folder / f"{fingerprint[:32]}.sqlite"
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        with closing(sqlite3.connect(path, _WAIT)) as cache:
            cache.execute("create table if not exists embeddings (text_hash blob primary key, vector blob not null)")
            yield cache
    except (OSError, sqlite3.Error) as error:
        raise DataError(
            f"cannot use the cache of embeddings {quoted(path)} ({first_line(error)}). Delete it if it is damaged, or "
            "set XDG_CACHE_HOME to a folder that can be written."
        ) from error
