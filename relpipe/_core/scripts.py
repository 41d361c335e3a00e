"""The scripts that put no spaces between words."""

# For a character class of Python, DuckDB or Spark: Thai, Lao and Tibetan, Burmese, Khmer, kana, and Chinese characters.
UNSPACED = "\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
