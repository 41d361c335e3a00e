"""The flags of the commands, made from the table of options."""

from collections.abc import Collection
from typing import Any

import click

from relpipe._core.option_table import OPTIONS, Option
from relpipe._learners import LEARNERS
from relpipe._methods import METHODS

_REGISTERED: dict[str, Collection[str]] = {"method": METHODS, "learner": LEARNERS}
_TYPES = {"N": int, "SHARE": float, "X": float, "FILE": click.Path(dir_okay=False, readable=False)}  # by metavar


class TableCommand(click.Command):
    """A command whose options are the rows of the table that name it. `--help` lists them under their headings."""

    def __init__(self, name: str, **settings: Any) -> None:
        super().__init__(name, **settings)
        self._groups = {heading: [_flag(row) for row in rows if row.is_for(name)] for heading, rows in OPTIONS.items()}
        self.params += [flag for flags in self._groups.values() for flag in flags]

    def format_options(self, context: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, flags in (self._groups | {"Help": list(filter(None, [self.get_help_option(context)]))}).items():
            if records := [record for flag in flags if (record := flag.get_help_record(context))]:
                with formatter.section(heading):
                    formatter.write_dl(records)


def _flag(row: Option) -> click.Option:
    names = [row.name, *row.aliases, "--" + row.name.replace("_", "-")]
    if row.default is False:
        return click.Option(names, is_flag=True, help=row.help)
    choices, listed = row.choices or _REGISTERED.get(row.name), _REGISTERED.get(row.name.removesuffix("s"))
    return click.Option(
        names,
        type=click.Choice(list(choices)) if choices else _TYPES.get(row.metavar or "", str),
        metavar=row.metavar,
        default=row.default,
        show_default=bool(row.default) or row.default == 0,
        multiple=row.repeatable,
        callback=lambda context, flag, value: None if value == () else value,
        help=row.help + (f" From: {', '.join(listed)}." if listed else "") + " Repeatable." * row.repeatable,
    )
