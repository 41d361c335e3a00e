"""The figures that the papers report, read from published.toml."""

import tomllib
from pathlib import Path

PUBLISHED = tomllib.loads(Path(__file__).with_name("published.toml").read_text(encoding="utf-8"))
KNOWN, ERRORS = PUBLISHED["known"], PUBLISHED["errors"]
