"""`relpipe.demo`: write a sample database."""

from pathlib import Path

from relpipe._api.docstrings import documented
from relpipe._core.options import FilePath, Options
from relpipe._demo.papers import write_demo


@documented
def demo(directory: FilePath = "relpipe-demo", *, seed: int = 0) -> Path:
    """Write a synthetic database of papers as CSV files. Its target is "paper.area".

    Args:
        directory: The folder, which is created if need be. Other files are never written over.

    Returns:
        The folder, to use as a source.

    Examples:
        >>> import relpipe
        >>> sorted(file.name for file in relpipe.demo().iterdir())
        ['author.csv', 'cites.csv', 'journal.csv', 'paper.csv', 'wrote.csv']
    """
    folder = Path(directory).expanduser()
    write_demo(folder, Options("demo", locals()).learning.seed)
    return folder
