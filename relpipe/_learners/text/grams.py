"""Cutting texts into words, pairs of words and character n-grams, each of which is known by a hash.

Model files hold these hashes, so a change to them changes the model format.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from relpipe._core.evidence import Ints, Mask
from relpipe._core.scripts import UNSPACED

HASHES = 2**24  # the lower half is for words and their pairs, and the upper half for characters
_LONGEST = 5  # characters
_SPACE, _END = ord(" "), ord("\n")
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_POWERS = np.cumprod(np.full(64, _MULTIPLIER))
_IS_UNSPACED = re.compile(f"[{UNSPACED}]")
_OTHER, _LETTER, _SYMBOL, _OF_UNSPACED = range(4)


class Occurrences(NamedTuple):
    """Some n-grams of one sort."""

    hashes: Ints
    places: Ints  # of a character in each


class Cut:
    """Some texts in lower case, as one run of characters. An emoji is a word, as is an unspaced character."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._joined = "".join(" ".join(["", *text.lower().split(), "\n"]) for text in texts)
        self._characters = np.frombuffer(self._joined.encode("utf-32-le", "replace"), "<u4")
        is_end = self._characters == _END
        self.count, self.text_of = int(is_end.sum()), np.cumsum(is_end, dtype=np.int32) - is_end
        sorts = np.zeros(int(self._characters.max(initial=0)) + 1, np.int8)
        for character in set(self._joined):
            sorts[ord(character)] = _sort_of(character)
        sorts = sorts[self._characters]
        self._in_word, self._alone, self._unspaced = sorts != _OTHER, sorts >= _SYMBOL, sorts == _OF_UNSPACED

    def counts(self) -> sparse.csr_array:
        """Return how often each text has each hash."""
        hashes, places = map(np.concatenate, zip(*self.occurrences(), strict=True))
        return sparse.csr_array(
            (np.ones(len(hashes), np.float32), (self.text_of[places], hashes)), (self.count, HASHES)
        )

    def occurrences(self) -> Iterator[Occurrences]:
        """Yield the words, their pairs, and the n-grams of each length, which stay between two spaces."""
        starts, words = self._starts, self._words()
        yield Occurrences(_hashed(words), starts)
        paired = self.text_of[starts[1:]] == self.text_of[starts[:-1]]
        yield Occurrences(_hashed((_mixed(words[:-1]) + words[1:])[paired]), starts[1:][paired])
        characters = self._characters
        is_inside, is_end = (characters != _SPACE) & (characters != _END), characters == _END
        grams, is_open = characters.astype(np.uint64), ~is_end
        for length in range(2, _LONGEST + 1):
            grams = _mixed(grams[:-1]) + characters[length - 1 :]
            is_gram = is_open[:-1] & ~is_end[length - 1 :]
            is_open = is_gram & is_inside[length - 1 :]
            places = np.flatnonzero(is_gram).astype(np.int32)
            yield Occurrences(_hashed(grams[places]) + HASHES // 2, places + length // 2)

    def words_at(self, places: Ints) -> tuple[list[str], Ints]:
        """Return the words of the texts, and for each place the number of the word that it is in or after, or -1.

        In a script without spaces, a pair of characters stands for a word.
        """
        starts, ends = (
            self._starts,
            np.flatnonzero(self._in_word & (~np.roll(self._in_word, -1) | np.roll(self._is_start, -1))) + 1,
        )
        follows = self._unspaced[starts] & self._unspaced[starts - 1]
        leads = self._unspaced[starts] & self._unspaced[starts + 1] & ~follows
        words = [self._joined[a:b] for a, b in zip((starts - follows).tolist(), (ends + leads).tolist(), strict=True)]
        number = np.searchsorted(starts, places, side="right") - 1
        in_text = (number >= 0) & (self.text_of[np.r_[starts, 0][number]] == self.text_of[places])
        return words, np.where(in_text, number, -1)

    @cached_property
    def _is_start(self) -> Mask:
        return np.asarray(self._in_word & (self._alone | np.roll(self._alone | ~self._in_word, 1)))

    @cached_property
    def _starts(self) -> Ints:
        return np.flatnonzero(self._is_start).astype(np.int32)

    def _words(self) -> np.ndarray:
        letters, first = self._characters[self._in_word], np.flatnonzero(self._is_start[self._in_word])
        within = np.arange(len(letters)) - np.repeat(first, np.diff(first, append=len(letters)))
        return np.asarray(np.add.reduceat(letters * _POWERS[within % len(_POWERS)], first))


def _sort_of(character: str) -> int:
    category = unicodedata.category(character)
    if category[0] not in "LMN" or "\ufe00" <= character <= "\ufe0f":  # these only choose how an emoji looks
        return _SYMBOL if category == "So" else _OTHER
    return _OF_UNSPACED if _IS_UNSPACED.match(character) else _LETTER


def _mixed(values: np.ndarray) -> np.ndarray:
    return np.asarray((values ^ (values >> np.uint64(31))) * _MULTIPLIER)


def _hashed(values: np.ndarray) -> Ints:
    return (_mixed(_mixed(values)) >> np.uint64(41)).astype(np.int32)
