"""Codes that are new in the rows to predict, such as the serial numbers of new lots.

Their n-grams would name a held-out row's lot, and tell nothing of the rows to predict. No fold could imitate that.
"""

import os

import numpy as np

from relpipe._core.differences import CLEARLY_RARER, sampled, shares_differ
from relpipe._core.evidence import Evidence, Ints, Text, Values

_USUAL_QUANTILE = 0.25  # of the lengths that known codes share with each other. Three in four share at least so much


def new_codes(evidence: Evidence, to_predict: Ints) -> list[str]:
    """Return the columns of codes that, in the rows to predict, less often start or end like a known row's.

    A code is a text that has no words among the features. A blank one is like no other.
    """
    with_words = {feature.attribute for feature in evidence.features.names}
    codes = [text for text in evidence.features.texts if text.attribute not in with_words]
    if not len(evidence.known):
        return []
    tests = 2 * len(codes)
    return [
        text.attribute
        for text in codes
        if _starts_are_new(text, evidence.known, to_predict, tests)
        or _starts_are_new(_spelled_backward(text), evidence.known, to_predict, tests)
    ]


def _spelled_backward(text: Text) -> Text:
    return Text(text.attribute, np.array([code[::-1] for code in text.values], object), text.of_row)


def _starts_are_new(text: Text, known: Ints, to_predict: Ints, tests: int) -> bool:
    """Return whether clearly fewer rows to predict than known rows share a start of usual length with a known row."""
    code_of_row = np.array([*text.values, ""], object)[text.of_row]  # a blank is at -1
    known_codes = np.array(sorted(code_of_row[known]), object)
    known_lengths = _longest_shared_starts(code_of_row[sampled(known)], known_codes, are_among_them=True)
    lengths_to_predict = _longest_shared_starts(code_of_row[sampled(to_predict)], known_codes, are_among_them=False)
    usual_length = max(np.quantile(known_lengths, _USUAL_QUANTILE, method="lower"), 1)
    known_share = float(np.mean(known_lengths >= usual_length))
    share_to_predict = float(np.mean(lengths_to_predict >= usual_length))
    is_clear = shares_differ(known_share, len(known_lengths), share_to_predict, len(lengths_to_predict), tests)
    return share_to_predict < CLEARLY_RARER * known_share and bool(is_clear)


def _longest_shared_starts(codes: Values, sorted_codes: Values, *, are_among_them: bool) -> Ints:
    """Return for each code the most first characters that it shares with one of `sorted_codes`, other than itself.

    The code that is most like it is next to it in sort order, so only those two are compared.
    """
    padded = np.array(["", *sorted_codes, "", ""], object)
    positions = np.searchsorted(sorted_codes, codes) + 1
    previous_codes = padded[positions - 1]
    next_codes = padded[positions + 1] if are_among_them else padded[positions]
    return np.array(
        [
            max(_shared_start(code, previous_code), _shared_start(code, next_code))
            for code, previous_code, next_code in zip(codes, previous_codes, next_codes, strict=True)
        ]
    )


def _shared_start(first: str, second: str) -> int:
    return len(os.path.commonprefix([first, second]))  # noqa: RUF071
