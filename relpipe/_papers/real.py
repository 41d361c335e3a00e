"""The real lines of Tables IV and V of Dhurandhar and Dobra, and Figure 7b, on the nearest public data."""

import shutil
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from relpipe._analysis.diagnosis.levels import measure_levels
from relpipe._analysis.evaluation.comparison import compare
from relpipe._backends.memory.backend import MemoryBackend
from relpipe._backends.memory.validation import cross_validation
from relpipe._core import log
from relpipe._core.options import EvaluationOptions, MethodOptions, SourceOptions
from relpipe._core.temporary import TemporaryFolder
from relpipe._engines import sql
from relpipe._methods import MethodSpec
from relpipe._papers.comparison import quiet_dataset, table_line
from relpipe._papers.published import ERRORS, KNOWN
from relpipe._papers.results import Reproduction
from relpipe._schema.catalog import Catalog
from relpipe._validation.planning.planner import Planner

FOLDERS = ("cora", "cora-authors", "uw-cse", "imdb-netkit", "imdb-5000")
_NOTES = (
    "cora: the paper's Cora, with years and venues, is not public. This one has words, authors and 2,708 papers. "
    "Without years, each test graph is a snowball sample. Neighbors are up to two links away.",
    "cora, rdn:rbc: the paper's trees had a few dense attributes to read, and these have 1,433 words. So rdn is also "
    "given with the relational Bayesian classifier, which reads them all.",
    "uw-cse: 278 people where the paper has 442. Each area is left out in turn; `student`, the label's complement, is "
    "ignored.",
    "imdb-netkit: the paper's label, but no attributes and no years. Its links, through a shared production company, "
    "are listed as direct ones, where the paper has none. Random halves stand in for years, so that both graphs are "
    "equally dense.",
    "imdb-5000: US movies of 1996 to 2001, each year tested after the one before, with other attributes than the "
    "paper's. It has no opening weekend, so the label is a gross above the median. Movies are linked only through "
    "people.",
    "AD and AID are against independence. The paper takes its own from other studies.",
)


@dataclass(frozen=True)
class _Study:
    name: str
    line: str  # in the paper's tables
    source: object
    target: str
    learner: str
    split: str
    split_by: str | None = None
    hops: int = 1
    folds: int = 5
    repeats: int = 1
    ignore: tuple[str, ...] = ()
    has_words: bool = False


def run(data: Path, repeats: int | None, seed: int) -> Reproduction:
    """Measure AD, AID and the methods' errors on each public data set."""
    rows, places = [], []
    with TemporaryFolder() as cora:
        for path in (each for folder in FOLDERS[:2] for each in (data / folder).iterdir() if each.is_file()):
            shutil.copyfile(path, cora / path.name)
        studies = [
            _Study("cora", "Cora", cora, "node.label", "rpt", "snowball", hops=2, has_words=True),
            _Study("imdb-netkit", "IMDb", data / "imdb-netkit", "entity.class", "rpt", "kfold", folds=2, repeats=3),
            _Study("imdb-5000", "IMDb", _movies(data / "imdb-5000"), "movie.hit", "rpt", "temporal", "year"),
            _Study(
                "uw-cse",
                "UW-CSE",
                data / "uw-cse",
                "person.professor",
                "c45",
                "group",
                "source",
                ignore=("person.student",),
            ),
        ]
        for study in log.track(studies, "Data sets"):
            plain = MethodOptions(seed=seed, hops=study.hops)
            with quiet_dataset(study.source, study.target, study.ignore) as dataset:
                evidence = dataset.with_objects(dataset.grounded(plain))
                specs = [
                    MethodSpec("ic", "ic", MethodOptions(study.learner, seed)),
                    *([MethodSpec("drn", "drn", plain)] if any(each.direct for each in evidence.relations) else []),
                    MethodSpec("rdn", "rdn", MethodOptions("rpt", seed, hops=study.hops)),
                    MethodSpec("mln", "mln", plain),
                ]
                if study.has_words:
                    specs.append(MethodSpec("rdn:rbc", "rdn", MethodOptions("rbc", seed, hops=study.hops)))
                protocol = EvaluationOptions(
                    study.split, study.split_by, study.folds, repeats or study.repeats, KNOWN, "paired"
                )
                by = dataset.split_values(study.split_by, ordered=study.split == "temporal") if study.split_by else None
                evaluation = compare(
                    study.name, cross_validation(evidence, Planner(protocol, seed, split_values=by)), specs, protocol
                )
                levels = measure_levels(
                    dataset, MemoryBackend(evidence), MethodOptions(study.learner, seed), "independence"
                )
            line, place = table_line(study.name, levels, evaluation, specs, ERRORS[study.line], study.split)
            rows += line
            places.append(place)
    return Reproduction("real", tuple(rows), _NOTES, tuple(places))


def _movies(folder: Path) -> dict[str, pd.DataFrame]:
    with closing(Catalog(folder, SourceOptions())) as catalog:
        engine, movies = catalog.stage().engine, sql.step("papers/movies", movies=sql.table("movie_metadata"))
        movie = engine.frame(movies).drop(columns=[f"actor_{at}_name" for at in (1, 2, 3)])
        return {"movie": movie, "acted": engine.frame(sql.step("papers/acted", movies=movies))}
