"""How plainly a column's name points to a table's key, from 0 to about 1, and why."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from relpipe._core.names import words
from relpipe._schema import vocabulary
from relpipe._schema.vocabulary import stem, subject

PLAIN, SAME = 0.9, 0.7  # and above: the column is named after the table, and like its key
_ENDINGS = ("s", "es", "n", "en", "e", "er", "x", "i", "a", "lar", "ler", *"аыи")  # of plurals and cases
_VOWELS = "aeiouаеиыя"  # noqa: RUF001


class Likeness(NamedTuple):
    """The best reading of a name. The reason is in words that follow the key in `relpipe schema`."""

    value: float = 0.0
    reason: str = ""
    is_partial: bool = False  # whether the name is only a part of the table's


def same_word(one: str, other: str) -> bool:
    """Return whether two words differ at most as a singular and its plural do, in any of several languages."""
    short, long = sorted((one, other), key=len)
    if short == long or len(short) < 3:
        return short == long != ""
    shared = len(short) - (not long.startswith(short))
    changes_ending = len(short) > 4 and short[-1] in "aeioslm" and long.startswith(short[:-1])  # ordine, ordini
    if len(short) == len(long) > 4 and short[:-1] == long[:-1]:  # categoria, categorie
        return {short[-1], long[-1]} <= set(_VOWELS)
    return long[shared:] in _ENDINGS and (shared == len(short) or changes_ending)


def _is_short_for(short: str, full: tuple[str, ...]) -> bool:
    """Return whether a word is made of the initials of others, or of the first and some further letters of them."""
    whole = "".join(full)
    letters = iter(whole)
    is_part = 3 <= len(short) < len(whole) and short[0] == whole[0] and all(letter in letters for letter in short)
    is_contraction = short[:2] == whole[:2] or set(short[1:]).isdisjoint("aeiou")
    return (is_part and is_contraction) or (len(full) > 1 and short == "".join(word[0] for word in full))


class Names:
    """The names of a schema's tables. A first word that several share, such as dcim or wp, is a prefix."""

    def __init__(self, tables: Iterable[str]) -> None:
        subjects = {name: subject(name) or (name,) for name in tables}
        firsts = Counter(it[0] for it in subjects.values() if len(it) > 1)
        whole = {"".join(it) for it in subjects.values()}
        self._subjects = subjects
        self._prefixes = {it for it, count in firsts.items() if (count > 1 or len(it) < 3) and it not in whole}
        self._by_part: dict[str, set[str]] = defaultdict(set)
        for name in subjects:
            core = self.core(name)
            for part in {*(it[:2] for it in core), *_parts(core), *_parts(subjects[name][-1:])}:
                self._by_part[part].add(name)
            self._by_part["".join(it[0] for it in core)[:2]].add(name)
            self._by_part[core[0][0] + re.sub("[aeiou]", "", core[0][1:])[:1]].add(name)
            self._by_part[core[0][0]].add(name)

    def core(self, table: str) -> tuple[str, ...]:
        """Return the words of a table's name after any prefix."""
        found = self._subjects[table]
        return found[1:] if len(found) > 1 and found[0] in self._prefixes else found

    def tables_like(self, name: str) -> set[str]:
        """Return the tables whose names begin or end as a word of this one does, or that it may abbreviate."""
        about = [*stem(name), "".join(stem(name))]
        return set().union(*(self._by_part.get(it, ()) for it in {*_parts(about), *(it[:2] for it in about)}))

    def of_table(self, column: str, own: str, table: str) -> Likeness:
        """Return how much a column of the table `own`, or with "" a name by itself, is named after `table`."""
        return max(self._readings(stem(column), own, table), default=Likeness()) if stem(column) else Likeness()

    def _readings(self, about: tuple[str, ...], own: str, table: str) -> Iterator[Likeness]:
        whole, core, said = self._subjects[table], self.core(table), "".join(about)
        name, home = "".join(core), "".join(self.core(own)) if own else ""
        near = 0.04 * (bool(own) and whole != core and whole[0] == self._subjects[own][0])
        if same_word(said, "".join(whole)) or same_word(said, name):
            yield Likeness(near + (1.0 if same_word(said, "".join(whole)) else 0.96), "named after the table")
        # In device, role_id names devicerole. In frontporttemplate, rear_port_id names rearporttemplate.
        before, found, after = name.partition(said)
        if found and name != home and len(before + after) > 3 and home.startswith(before) and home.endswith(after):
            yield Likeness(near + 1.2, "named after the table, with a word of its own table's name", True)
        for start, end in itertools.combinations(range(len(about) + 1), 2):
            if end - start < len(about) and same_word("".join(about[start:end]), name):
                is_other = (
                    about[-1] in vocabulary.KIND | vocabulary.SEQUENCE or own == table
                )  # as device_type and post_author are
                value = 0.78 if end == len(about) else 0.1 if is_other else 0.66
                yield Likeness(value + 0.02 * (end - start), "its name holds the table's")
        if len(name) > 3 and said.endswith(name) and about[-1] != name:
            yield Likeness(0.7, "its name holds the table's")
        is_head = same_word(said, core[0]) and core[-1] in vocabulary.WHOLE
        if is_head or same_word(said, core[-1]) or (len(said) > 3 and name.endswith(said)):
            yield Likeness(near + 0.6, "named after a part of the table's name", True)
        if said.endswith("type") and name == "contenttype":  # as Django and others call their table of tables
            yield Likeness(0.58, "named like a type of row")
        if _is_short_for(said, core) or _is_short_for(about[-1], core):
            yield Likeness(0.55 if _is_short_for(said, core) else 0.45, "named after the table, in short", True)
        if (
            any(len(it) > 3 and name.startswith(it) for it in about)
            or (len(name) > 3 and said.startswith(name))
            or said == name[0]
            or about[-1] == core[-1]
        ):
            yield Likeness(0.4, "its name has a word of the table's", True)

    def of_key(self, column: str, own: str, table: str, key: str, *, by_table: bool = True) -> Likeness:
        """Return how much a column of the table `own` is named after the column `key` of `table`, or as its role."""
        said, its, is_self = words(column), _without_prefix(key), own == table
        named = self.of_table(column, own, table) if by_table else Likeness()
        found = [Likeness() if is_self and (named.value >= PLAIN or named.is_partial) else named]
        if not is_self and any(said == (*it, *words(key)) for it in (self._subjects[table], self.core(table))):
            found.append(Likeness(max(named.value, 1.0), "named after the table"))
        if stem(key) and not is_self and ("".join(_without_prefix(column)) == "".join(its) or said == stem(key)):
            found.append(Likeness(0.75 + 0.2 * min(named.value, 1) ** 2, "named like the key"))
        elif stem(key) and len("".join(its)) > 2 and (said[-len(its) :] == its or said[: len(its)] == its != said[:1]):
            found.append(Likeness(SAME, "its name holds the key's"))
        elif not is_self and vocabulary.is_id(key) and same_word("".join(stem(column)), "".join(stem(key))):
            found.append(Likeness(SAME, "named like the key"))
        about, are_people = {*said, *stem(column)}, self.core(table)[-1] in vocabulary.PEOPLE
        if is_self and about & vocabulary.SELF:
            value = 0.75 if are_people or about.isdisjoint(vocabulary.ROLE) else 0.45
            found.append(Likeness(value, "named like a role within its own table"))
        elif are_people and (about & vocabulary.ROLE or "by" in said[1:]):
            found.append(Likeness(0.55, "named like a role that people have"))
        return max(found)


def _without_prefix(column: str) -> tuple[str, ...]:
    """Return the words of a name without a one-letter prefix, so that o_custkey and c_custkey are equal."""
    parts = words(column)
    return parts[1:] if len(parts) > 1 and len(parts[0]) == 1 and parts[1] not in vocabulary.ID else parts


def _parts(names: Iterable[str]) -> set[str]:
    """Return the endings of some words, with and without what may be that of a plural."""
    return {it for word in names for it in (word[-3:], word[-4:-1], word[-5:-2]) if len(it) > 1}
