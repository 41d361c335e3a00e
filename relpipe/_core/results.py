"""What the public result classes share: their content as plain tables, and as JSON's own types."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields, is_dataclass
from html import escape
from typing import Any

import pandas as pd

_NOTEBOOK_ROWS = 60


@dataclass(frozen=True)
class Section:
    """One titled table of a result, apart from how it is shown."""

    frame: pd.DataFrame  # without columns, the section is only its texts
    title: str = ""
    remark: str = ""
    decimals: int | None = 3  # None shows numbers in full


class Result(ABC):
    """A result that is not a DataFrame. It says what its tables hold, and `_reporting` writes them out."""

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """Return what a JSON file holds."""

    @abstractmethod
    def _main_table(self) -> pd.DataFrame:
        """Return what a flat file, such as a CSV file, holds."""

    @abstractmethod
    def _sections(self) -> list[Section]:
        """Return what a person reads."""

    def _repr_html_(self) -> str:
        parts = []
        for section in self._sections():
            if section.title:
                parts.append(f"<p><strong>{escape(section.title)}</strong></p>")
            if len(section.frame.columns):
                rounded = section.frame if section.decimals is None else section.frame.round(section.decimals)
                parts.append(rounded.to_html(index=False, na_rep="", max_rows=_NOTEBOOK_ROWS, border=0))
            parts += [f"<p>{escape(line)}</p>" for line in section.remark.splitlines()]
        return "\n".join(parts)


def as_dict(result: Any) -> dict[str, Any]:
    """Return a dataclass's public fields as dicts and lists, at every depth."""
    public = (field.name for field in fields(result) if not field.name.startswith("_"))
    return {name: _plain(getattr(result, name)) for name in public}


def _plain(value: Any) -> Any:
    if is_dataclass(value):
        return as_dict(value)
    if isinstance(value, dict):
        return {name: _plain(each) for name, each in value.items()}
    return [_plain(each) for each in value] if isinstance(value, tuple | list) else value
