"""The commands. Each is a thin shell over the function of the same name, and gets its options from the table."""

import shlex
import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import click
from click.core import ParameterSource

import relpipe
from relpipe._cli.console import destination_of, predicting, refuse_same, running, speaking
from relpipe._cli.options import TableCommand
from relpipe._core import log
from relpipe._core.errors import QualityError, UsageError
from relpipe._papers import EXPERIMENTS

_NOT_CARRIED = ("null", "output", "format", "quiet", "workspace")  # from diagnose to the command that it suggests
COMMANDS: list[click.Command] = []


def command(*arguments: str) -> Callable[[Callable[..., None]], None]:
    """Register a function as a command that has these plain arguments, and then any that its decorators add."""

    def register(function: Callable[..., None]) -> None:
        params = [click.Argument([name]) for name in arguments]
        COMMANDS.append(click.command(cls=TableCommand, params=params)(function))

    return register


@command("source", "target")
def classify(source: str, target: str, **given: Any) -> None:
    """Predict TARGET where it is missing.

    Learns from the rows where it is known. Gives each predicted row's key, class and probabilities.
    """
    predicting(relpipe.classify, source, target, given)


@command("source", "target")
def regress(source: str, target: str, **given: Any) -> None:
    """Predict the number TARGET where it is missing.

    Learns from the rows where it is known. Gives each predicted row's key, its number and an interval.
    """
    predicting(relpipe.regress, source, target, given)


@command("source", "table")
def forecast(source: str, table: str, **given: Any) -> None:
    """Predict what each row of TABLE does next.

    Learns from its --events at earlier dates. For example, who will buy nothing in the next 60 days:

    \b
    relpipe forecast shop customer --events invoice --outcome "count(*) = 0" --within 60d
    """
    predicting(relpipe.forecast, source, table, given)


@command("source", "table")
def recommend(source: str, table: str, **given: Any) -> None:
    """List the likeliest --items of each row of TABLE.

    With --within, those that it will have next. Without, those that are missing. For example:

    \b
    relpipe recommend shop customer --items product --within 30d
    """
    predicting(relpipe.recommend, source, table, given)


@command("source", "target")
def audit(source: str, target: str, **given: Any) -> None:
    """Find the known values of TARGET that are likely wrong.

    Predicts each known row with its own label hidden, and lists the most suspect first.
    """
    predicting(relpipe.audit, source, target, given)


@command("source", "target")
def fit(source: str, target: str, **given: Any) -> None:
    """Learn TARGET, and save the model for predict."""
    if not (given["output"] or given["sql"]):
        raise UsageError("name the model's file, as in -o area.relpipe, or its query's with --sql.")
    file, shown = given.pop("output"), given["format"]
    refuse_same({"-o": file, **{f"--{name}": given[name] for name in ("sql", "workspace", "schema", "rules")}})
    with running(source, given) as (database, destination):
        model = relpipe.fit(database, target, output=file, **given)
        if shown:
            destination.write(model)


@command("source")
@click.argument("file", type=click.Path(dir_okay=False, readable=False))
def predict(source: str, file: str, **given: Any) -> None:
    """Predict by the model in FILE, without fitting again.

    Uses today's rows, links and known labels.
    """
    refuse_same({"the model": file, "-o": given["output"]})
    predicting(relpipe.predict, source, relpipe.Model.load(file), given)


@command("source", "predictions")
def score(source: str, predictions: str, **given: Any) -> None:
    """Score past PREDICTIONS against what is known by now.

    PREDICTIONS is a file, or a table of SOURCE. Name the --model that made them, or their --target.
    """
    refuse_same({"the predictions": predictions, "--model": given["model"], "-o": given["output"]})
    scores = destination = None
    try:
        with running(source, given, ".html", ".htm") as (database, destination):
            scores = relpipe.score(database, predictions, output=destination if destination.path else None, **given)
    except QualityError as error:
        scores = error.evaluation
        raise
    finally:  # after the notes, so that the finding comes first
        if scores is not None and destination and not destination.path:
            destination.write(scores)


@command("source", "target")
def report(source: str, target: str, **given: Any) -> None:
    """Write one HTML page of findings, with -o report.html."""
    asked = given["output"] or given["format"]
    if not asked and sys.stdout.isatty():
        raise UsageError("name the page, as in -o report.html.")
    with running(source, given, ".html", ".htm") as (database, destination):
        found = relpipe.report(database, target, **given)
        destination.write(found.html if destination.form in ("html", "htm") or not asked else found)


@command("source", "target")
def evaluate(source: str, target: str, **given: Any) -> None:
    """Score methods side by side on the same hidden rows."""
    with running(source, given) as (database, destination):
        try:
            destination.write(relpipe.evaluate(database, target, **given))
        except QualityError as error:
            destination.write(error.evaluation)
            raise


@command("source", "target")
def diagnose(source: str, target: str, **given: Any) -> None:
    """Say whether links will help to predict TARGET."""
    with running(source, given) as (database, destination):
        found = relpipe.diagnose(database, target, **given)
        shown = "SOURCE" if "://" in source else source  # a URL may hold a password
        carried = _carried_over(click.get_current_context(), *_NOT_CARRIED, *["task"] * bool(found.missing))
        words = [found._command if found.missing else "evaluate", shown, target, *carried]
        words += ["--method", found.method] if found.missing and found.method != "auto" else []
        destination.write(replace(found, summary=f"{found.summary} Next: relpipe {shlex.join(words)}"))


def _carried_over(context: click.Context, *left_out: str) -> list[str]:
    """Return the options that the user typed, as the words of another command."""
    words = []
    for option in context.command.params:
        typed = context.get_parameter_source(option.name or "") == ParameterSource.COMMANDLINE
        if typed and isinstance(option, click.Option) and option.name and option.name not in left_out:
            value = context.params[option.name]
            for each in value if option.multiple else [value]:
                words += [option.opts[-1]] if option.is_flag else [option.opts[-1], str(each)]
    return words


@command("source", "target")
def select(source: str, target: str, **given: Any) -> None:
    """Rank the content features by mRMR, and with --select-links the paths."""
    with running(source, given) as (database, destination):
        destination.write(relpipe.select(database, target, **given))


@command()
@click.argument("name", type=click.Choice(EXPERIMENTS))
def reproduce(name: str, figure: str | None, quiet: bool, **given: Any) -> None:
    """Run a paper's experiment again, its figures beside ours."""
    destination = destination_of(given.pop("output"), given.pop("format"))
    if figure and (not figure.lower().endswith((".png", ".svg", ".pdf")) or name in ("transformations", "attributes")):
        raise UsageError("--figure takes a .png, .svg or .pdf file, for synthetic, real or selection.")
    figure_path = destination_of(figure, "figure").path
    with speaking(quiet=quiet):
        result = relpipe.reproduce(name, **given)
        destination.write(result)
        if figure_path:
            from relpipe._papers.figures import draw

            draw(result, figure_path)


@command("source")
def schema(source: str, **given: Any) -> None:
    """Show tables, column kinds and keys, each with its reason.

    With -o relpipe.toml, write them out for editing.
    """
    from relpipe._schema.schema_file import to_toml

    with running(source, given, ".toml") as (database, destination):
        found = relpipe.schema(database, **given)
        destination.write(to_toml(found, database._catalog.declared) if destination.form == "toml" else found)


@command("source", "sql")
def query(source: str, sql: str, **given: Any) -> None:
    """Run DuckDB SQL over the tables, a target's views and its predictions."""
    refuse_same({"--model": given["model"], "-o": given["output"]})
    with running(source, given) as (database, destination):
        destination.write(relpipe.query(database, sql, **given))


@command()
@click.argument("directory", metavar="[DIR]", default="relpipe-demo", type=click.Path())
def demo(directory: str, seed: int, kind: str, quiet: bool) -> None:
    """Write a synthetic database, and run the main job on it."""
    from relpipe._cli import tours

    with (
        speaking(quiet=quiet),
        relpipe.connect(relpipe.demo(directory, seed=seed, kind=kind)) as database,
        log.recorded([]),
    ):
        (tours.of_shop if kind == "shop" else tours.of_papers)(database, directory, seed)
