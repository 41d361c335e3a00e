"""Column types, column kinds and keys: discovered, declared by the source, or set in relpipe.toml."""
