"""What `relpipe demo` runs and prints for each synthetic database."""

import shlex
import sys

import click

import relpipe
from relpipe._demo import papers, shop
from relpipe._reporting import terminal
from relpipe._reporting.destination import sections


def of_papers(database: object, directory: str, seed: int) -> None:
    """Fill in the papers' areas, and compare methods."""
    where = f"{shlex.quote(directory)} {papers.TARGET}"
    click.echo(f"Wrote a synthetic database to {directory}: papers, their authors and journals, and citations.")
    click.echo(f"Some papers have no area yet.\n\n$ relpipe classify {where}")
    terminal.show(sections(relpipe.classify(database, papers.TARGET, seed=seed)), sys.stdout, most_rows=8)
    click.echo(f"\n$ relpipe evaluate {where}")
    terminal.show(sections(relpipe.evaluate(database, papers.TARGET, seed=seed))[:1], sys.stdout)
    click.echo(
        "\nic sees a paper's title, journal and authors; drn only the areas of the papers linked to it; ica both."
    )


def of_shop(database: object, directory: str, seed: int) -> None:
    """Forecast which customers will leave."""
    words = [directory, shop.TABLE, *(word for name, value in shop.CHURN.items() for word in (f"--{name}", value))]
    click.echo(f"Wrote a synthetic database to {directory}: customers, their invoices and lines, and products.")
    click.echo("Which of the customers of the last 90 days will buy nothing in the next 60?")
    click.echo(f"\n$ relpipe forecast {shlex.join(words)} --explain")
    found = relpipe.forecast(database, shop.TABLE, seed=seed, explain=True, **shop.CHURN)
    terminal.show(sections(found), sys.stdout, most_rows=8)
