"""A result's tables as HTML, for a notebook."""

from html import escape

from relpipe._reporting.summaries import Reportable, sections

_MOST_ROWS = 60


def as_html(result: Reportable) -> str:
    parts = []
    for section in sections(result):
        if section.title:
            parts.append(f"<p><strong>{escape(section.title)}</strong></p>")
        if len(section.frame.columns):
            rounded = section.frame if section.decimals is None else section.frame.round(section.decimals)
            parts.append(rounded.to_html(index=False, na_rep="", max_rows=_MOST_ROWS, border=0))
        parts += [f"<p>{escape(line)}</p>" for line in section.remark.splitlines()]
    return "\n".join(parts)
