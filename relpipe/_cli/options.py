"""The options that commands share. Each passes through to the keyword of the same name."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from relpipe._core.options import (
    AGGREGATES,
    ENGINES,
    INFERENCES,
    SELECTIONS,
    TRANSFORMS,
    WEIGHT_LEARNINGS,
    MethodOptions,
    TaskOptions,
)
from relpipe._learners import LEARNERS
from relpipe._methods import METHODS

Command = TypeVar("Command", bound=Callable[..., Any])

FILE = click.Path(dir_okay=False, readable=False, path_type=Path)


def _together(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def add(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return add


def _limit(name: str, description: str, group: type = TaskOptions) -> Callable[[Any], Any]:
    default = getattr(group, name.replace("-", "_"))
    return click.option(
        f"--{name}", type=int, metavar="N", default=default, show_default=default is not None, help=description
    )


def _choice(name: str, choices: tuple[str, ...], description: str) -> Callable[[Any], Any]:
    default = getattr(MethodOptions, name.replace("-", "_"))
    return click.option(f"--{name}", type=click.Choice(choices), default=default, show_default=True, help=description)


seed = click.option("--seed", type=int, metavar="N", default=0, show_default=True, help="Seeds all that is random.")
quiet = click.option("-q", "--quiet", is_flag=True, help="Say nothing on standard error, except an error.")

form = click.option("--format", "form", type=click.Choice(["table", "json", "csv"]), help="Format of the result.")
method = click.option(
    "--method", type=click.Choice(list(METHODS)), default="auto", show_default=True, help="How to classify."
)
methods = click.option(
    "--methods",
    metavar="LIST",
    multiple=True,
    default=["ic,drn,ica"],
    show_default=True,
    help="To compare it with: comma-separated, each METHOD or METHOD:LEARNER.",
)

output = _together(
    click.option("-o", "--output", type=FILE, help="Write the result here; the ending picks the format."), form, quiet
)

predictions = _together(
    click.option("--explain", is_flag=True, help="Add each prediction's top reasons, in words."),
    click.option("--into", metavar="TABLE", help="Write the predictions to this new table of the source database."),
    click.option("--replace", is_flag=True, help="Let --into replace a table that the task does not read."),
    click.option("--show-model", is_flag=True, help="Print all of a model's rules or clauses, not only the first."),
    click.option(
        "-o",
        "--output",
        type=click.Path(dir_okay=False, readable=False),
        help="Write the result here; the ending picks the format. On Spark, a URL gets a folder of parts.",
    ),
    form,
    quiet,
)

reading = _together(
    click.option("--schema", type=FILE, help="Keys and column kinds.  [default: relpipe.toml in a source folder]"),
    click.option("--ignore", multiple=True, metavar="TABLE[.COLUMN]", help="Leave this out. Repeatable."),
    click.option("--workspace", type=FILE, help="Keep the tables and views in this DuckDB file."),
    click.option("--encoding", metavar="NAME", help="Of text files that are not UTF-8, UTF-16 or cp1252."),
    click.option(
        "--engine", type=click.Choice(ENGINES), default="duckdb", show_default=True, help="What runs the SQL."
    ),
    click.option("--threads", type=int, metavar="N", help="Threads to use.  [default: one for each core]"),
    click.option("--memory-limit", metavar="SIZE", help="What the SQL may use before it spills to disk, such as 2GB."),
    click.option("--master", metavar="URL", help="Where Spark runs.  [default: this machine]"),
    click.option(
        "--max-collect",
        metavar="SIZE",
        help="The most features and links to fetch.  [default: a quarter of the memory; on Spark, 1GB]",
    ),
)

missing = click.option(
    "--missing",
    multiple=True,
    metavar="VALUE",
    callback=lambda context, option, values: values or None,
    help='A target value that means "unknown", besides a blank. Repeatable; "" for blanks only.',
)

task = _together(
    missing,
    click.option(
        "--time", metavar="COLUMN", help="Count only what is strictly earlier than this column of a target row."
    ),
    click.option(
        "--transform", type=click.Choice(TRANSFORMS), help="Turn direct links into an attribute, or the reverse."
    ),
    _limit("depth", "Steps to walk from the target table."),
    _limit("max-paths", "Most indirect paths to follow."),
    _limit("max-features", "Most content features to keep."),
    _limit("max-classes", "Most classes to accept."),
    _limit("max-cells", "Most aggregate cells to compute.  [default: grows with the source]"),
)

judging = _together(
    click.option(
        "--learner",
        type=click.Choice(list(LEARNERS)),
        help="The classifier inside a method.  [default: logistic; for rdn, rbc]",
    ),
    click.option(
        "--aggregate", type=click.Choice(AGGREGATES), help="How neighbors' labels are summed up.  [default: count]"
    ),
    _choice("selection", SELECTIONS, "How --features weighs relevance against redundancy."),
    click.option("--select-links", is_flag=True, help="Drop the paths that do not help."),
    seed,
)


def features(default: str | None = None) -> Callable[[Any], Any]:
    description = "How many content features mRMR keeps: a count, a share, or as many as validate best."
    return click.option("--features", metavar="N|P%|auto", default=default, show_default=True, help=description)


learning = _together(
    features(),
    judging,
    click.option("--balance", is_flag=True, help="Weight the classes alike, so that rare ones are predicted too."),
    click.option(
        "--hops",
        type=int,
        metavar="K",
        default=1,
        show_default=True,
        help="Count neighbors up to K links away (2 at most, but for drn).",
    ),
    click.option("--exact-hops", is_flag=True, help="drn: only neighbors exactly --hops links away."),
    click.option("--iterations", type=int, metavar="N", help="The bound on a collective method's sweeps."),
    _limit("burn-in", "gibbs, rdn, mln: sweeps before the first sample.", MethodOptions),
    _limit("samples", "gibbs, rdn, mln: sweeps that are averaged.", MethodOptions),
    click.option("--rules", type=FILE, help="mln: clauses in Alchemy's syntax.  [default: made from the schema]"),
    _choice("weight-learning", WEIGHT_LEARNINGS, "mln: how weights are learned."),
    _choice("inference", INFERENCES, "mln: how labels are inferred."),
    _limit("max-groundings", "mln: most ground clauses.", MethodOptions),
)
