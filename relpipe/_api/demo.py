"""`relpipe.demo`: write a sample database."""

from pathlib import Path

from relpipe._api.call.docstrings import documented
from relpipe._core.options import FilePath, Options
from relpipe._demo import papers, shop
from relpipe._demo.files import write_demo


@documented
def demo(directory: FilePath = "relpipe-demo", *, seed: int = 0, kind: str = "papers") -> Path:
    """Write a synthetic database as CSV files: papers with the target "paper.area", or a shop to forecast on.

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
    seed = Options("demo", locals()).learning.seed
    write_demo(folder, (shop if kind == "shop" else papers).tables(seed))
    return folder
