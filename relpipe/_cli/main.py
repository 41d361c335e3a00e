"""The commands: each a thin shell over the function of the same name."""

from __future__ import annotations

import io
import logging
import shlex
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

import relpipe
from relpipe._cli import options
from relpipe._cli.console import Destination, handed_over, refuse_same, running, speaking
from relpipe._core import log
from relpipe._core.errors import QualityError, RelpipeError, UsageError
from relpipe._core.names import on_command_line
from relpipe._core.options import NULLS, SPLITS, TESTS
from relpipe._methods import METHODS
from relpipe._papers import EXPERIMENTS

_UNHEARD = logging.NullHandler()


@contextmanager
def _ending_cleanly() -> Iterator[None]:
    """A scheduler ends a job with SIGTERM. Like Ctrl-C, it should leave no draft or temporary folder."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


class _Commands(click.Group):
    def invoke(self, context: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):  # results are UTF-8 in any locale, as files are
            sys.stdout.reconfigure(encoding="utf-8", errors="replace")
        logging.getLogger().addHandler(_UNHEARD)  # or Py4J, when interrupted, would print a traceback through it
        spelling = on_command_line.set(True)
        try:
            with _ending_cleanly():
                return super().invoke(context)
        except UsageError as error:
            raise click.UsageError(str(error)) from error
        except RelpipeError as error:
            raise click.ClickException(str(error)) from error
        except MemoryError as error:
            raise click.ClickException(
                "out of memory. Lower --depth or --max-cells, or --ignore a large table."
            ) from error
        finally:
            on_command_line.reset(spelling)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(package_name="relpipe")
def main() -> None:
    """Fill in a partly known column of a relational database, and learn whether the links between rows help.

    SOURCE is a folder of tables, a table file, a workbook, a DuckDB or SQLite file, or a database URL.
    TARGET is table.column. To see it work, run: relpipe demo
    """


@main.command()
@click.argument("source")
@click.argument("target")
@options.method
@options.predictions
@options.learning
@options.reading
@options.task
def classify(source: str, target: str, show_model: bool, **given: Any) -> None:
    """Predict TARGET where it is missing.

    Learns from the rows where it is known. Gives each predicted row's key, class and probabilities.
    """
    output = handed_over(given)
    with running(source, given) as (database, destination):
        predictions = relpipe.classify(database, target, output=output, **given)
        destination.write_predictions(predictions, show_model, output or given["into"])


@main.command()
@click.argument("source")
@click.argument("target")
@click.option("-o", "--output", "file", type=options.FILE, help="Write the model here.")
@click.option("--sql", type=options.FILE, help="Write a linear model's scoring query here.")
@options.method
@options.form
@options.quiet
@options.learning
@options.reading
@options.task
def fit(source: str, target: str, file: Path | None, **given: Any) -> None:
    """Learn TARGET, and save the model for predict."""
    if not (file or given["sql"]):
        raise UsageError("name the model's file, as in -o area.relpipe, or its query's with --sql.")
    refuse_same({"-o": file, **{f"--{name}": given[name] for name in ("sql", "workspace", "schema", "rules")}})
    with running(source, given) as (database, destination):
        model = relpipe.fit(database, target, output=file, **given)
        if destination.asked:
            destination.write(model)


@main.command()
@click.argument("source")
@click.argument("file", type=options.FILE)
@options.predictions
@options.missing
@options.reading
def predict(source: str, file: Path, show_model: bool, **given: Any) -> None:
    """Predict by the model in FILE, without fitting again.

    Uses today's rows, links and known labels.
    """
    refuse_same({"the model": file, "-o": given["output"] and Path(given["output"])})
    model, output = relpipe.Model.load(file), handed_over(given)
    with running(source, given) as (database, destination):
        predictions = relpipe.predict(database, model, output=output, **given)
        destination.write_predictions(predictions, show_model, output or given["into"])


@main.command()
@click.argument("source")
@click.argument("target")
@options.method
@options.methods
@options.output
@options.learning
@options.reading
@options.task
def report(source: str, target: str, **given: Any) -> None:
    """Write one HTML page of findings, with -o report.html."""
    if not (given["output"] or given["form"]) and sys.stdout.isatty():
        raise UsageError("name the page, as in -o report.html.")
    with running(source, given, ".html", ".htm") as (database, destination):
        page = destination.form == "htm" or not destination.asked
        (replace(destination, form="html") if page else destination).write(relpipe.report(database, target, **given))


@main.command()
@click.argument("source")
@click.argument("target")
@click.option(
    "--methods",
    "--method",
    metavar="LIST",
    multiple=True,
    default=["ic,drn,ica"],
    show_default=True,
    help=f"Comma-separated, each METHOD or METHOD:LEARNER. Methods: {', '.join(METHODS)}.",
)
@click.option("--folds", type=int, metavar="K", default=5, show_default=True, help="Parts to hide in turn.")
@click.option("--split", type=click.Choice(SPLITS), default="kfold", show_default=True, help="How to make the parts.")
@click.option("--split-by", metavar="COLUMN", help="The period of a temporal split, or the group of a group split.")
@click.option("--repeats", type=int, metavar="N", default=1, show_default=True, help="Times to split afresh.")
@click.option(
    "--known", metavar="LIST", help="Make the test rows their own graph, and reveal these percentages: 0,30,90."
)
@click.option(
    "--test", type=click.Choice(TESTS), default="corrected", show_default=True, help="The t-test to compare by."
)
@click.option("--min-accuracy", type=float, metavar="SHARE", help="Exit 1 unless one of the methods reaches this.")
@options.output
@options.learning
@options.reading
@options.task
def evaluate(source: str, target: str, **given: Any) -> None:
    """Score methods side by side on the same hidden rows."""
    with running(source, given) as (database, destination):
        try:
            destination.write(relpipe.evaluate(database, target, **given))
        except QualityError as error:
            destination.write(error.evaluation)
            raise


@main.command()
@click.argument("source")
@click.argument("target")
@click.option(
    "--null",
    type=click.Choice(NULLS),
    default=NULLS[0],
    show_default=True,
    help="For AD and AID; uniform is the paper's.",
)
@options.output
@options.features()
@options.judging
@options.reading
@options.task
def diagnose(source: str, target: str, **given: Any) -> None:
    """Say whether links will help to predict TARGET."""
    carried = _carried_over(click.get_current_context(), "null", "output", "form", "quiet", "workspace")
    with running(source, given) as (database, destination):
        found = relpipe.diagnose(database, target, **given)
        shown = "SOURCE" if "://" in source else source  # a URL may hold a password
        command = ["classify" if found.missing else "evaluate", shown, target, *carried]
        command += ["--method", found.method] if found.missing and found.method != "auto" else []
        destination.write(replace(found, summary=f"{found.summary} Next: relpipe {shlex.join(command)}"))


def _carried_over(context: click.Context, *left_out: str) -> list[str]:
    """The options that the user gave, as words of another command."""
    words = []
    for option in context.command.params:
        typed = context.get_parameter_source(option.name or "") == ParameterSource.COMMANDLINE
        if typed and isinstance(option, click.Option) and option.name and option.name not in left_out:
            value = context.params[option.name]
            for each in value if option.multiple else [value]:
                words += [option.opts[-1]] if option.is_flag else [option.opts[-1], str(each)]
    return words


@main.command()
@click.argument("source")
@click.argument("target")
@options.output
@options.features("20")
@options.judging
@options.reading
@options.task
def select(source: str, target: str, **given: Any) -> None:
    """Rank the content features by mRMR, and with --select-links the paths."""
    with running(source, given) as (database, destination):
        destination.write(relpipe.select(database, target, **given))


@main.command()
@click.argument("name", type=click.Choice(EXPERIMENTS))
@click.option(
    "--data", metavar="DIR", type=click.Path(path_type=Path), help="The public data sets, for real and selection."
)
@click.option("--repeats", type=int, metavar="N", help="Times to repeat it.  [default: as in the paper]")
@click.option("--figure", type=options.FILE, help="Draw the paper's figure in this .png, .svg or .pdf file.")
@options.seed
@options.output
def reproduce(name: str, figure: Path | None, output: Path | None, form: str | None, quiet: bool, **given: Any) -> None:
    """Run a paper's experiment again, its figures beside ours."""
    destination = Destination.of(output, form)
    if figure and (figure.suffix.lower() not in (".png", ".svg", ".pdf") or name in ("transformations", "attributes")):
        raise UsageError("--figure takes a .png, .svg or .pdf file, for synthetic, real or selection.")
    Destination.of(figure, "figure")
    with speaking(quiet=quiet):
        result = relpipe.reproduce(name, **given)
        destination.write(result)
        if figure:
            from relpipe._papers.figures import draw

            draw(result, figure)


@main.command()
@click.argument("source")
@options.output
@options.reading
def schema(source: str, **given: Any) -> None:
    """Show tables, column kinds and keys, each with its reason.

    With -o relpipe.toml, write them out for editing.
    """
    with running(source, given, ".toml") as (database, destination):
        found = relpipe.schema(database, **given)
        if destination.path and destination.form == "toml":
            from relpipe._core.files import atomic_file
            from relpipe._schema.schema_file import to_toml

            with atomic_file(destination.path) as draft:
                draft.write_text(to_toml(found, database._catalog.declared), encoding="utf-8")
            log.note(f"Wrote {destination.path}.")
        else:
            destination.write(found)


@main.command()
@click.argument("source")
@click.argument("sql")
@click.option(
    "--target", metavar="TARGET", help="Bring this target's views into scope: universal, links, contingency, ..."
)
@options.output
@options.reading
@options.task
def query(source: str, sql: str, **given: Any) -> None:
    """Run DuckDB SQL over the tables, and over a target's views."""
    with running(source, given) as (database, destination):
        destination.write(relpipe.query(database, sql, **given))


@main.command()
@click.argument("directory", metavar="[DIR]", default="relpipe-demo", type=click.Path(path_type=Path))
@options.seed
@options.quiet
def demo(directory: Path, seed: int, quiet: bool) -> None:
    """Write a synthetic database, and run the main job on it."""
    from relpipe._demo.papers import TARGET
    from relpipe._reporting import summaries, terminal

    with speaking(quiet=quiet), relpipe.connect(relpipe.demo(directory, seed=seed)) as database, log.recorded([]):
        where = f"{shlex.quote(str(directory))} {TARGET}"
        click.echo(f"Wrote a synthetic database to {directory}: papers, their authors and journals, and citations.")
        click.echo(f"Some papers have no area yet.\n\n$ relpipe classify {where}")
        terminal.show(summaries.sections(relpipe.classify(database, TARGET, seed=seed)), sys.stdout, most_rows=8)
        click.echo(f"\n$ relpipe evaluate {where}")
        terminal.show(summaries.sections(relpipe.evaluate(database, TARGET, seed=seed))[:1], sys.stdout)
        click.echo(
            "\nic sees a paper's title, journal and authors; drn only the areas of the papers linked to it; ica both."
        )
