"""What column names conventionally mean. Every name-based guess starts here."""

from functools import lru_cache

from relpipe._core.names import words


def _set(text: str) -> frozenset[str]:
    return frozenset(words(text))


ID = _set("id key code no nr num number ref fk pk uuid guid")
PAIR = _set(
    "source target src dst dest from to citing cited head tail u v a b node vertex follower followee followed "
    "sender receiver recipient parent child home away winner loser buyer seller origin destination friend"
)
SELF = _set(
    "parent manager mgr boss supervisor report mentor referrer referred mother father spouse advisor adviser reply"
)
TOKEN = _set("word token term feature tag keyword gram ngram")
ENTITY = _set("author actor director owner artist composer employer company studio publisher household team seller")
CODE = _set("type class label category status kind zip zipcode postcode code cluster segment")
WEIGHT = _set("weight w strength similarity count")
DATE = _set("date day time timestamp issued created updated dob")
TIME = _set("date day time timestamp datetime ts dt at on utc epoch unix when ms")
BIRTH = _set("dob birth birthday birthdate born dateofbirth")
BEGINNING = _set(
    "created creation opened placed issued start started begin from since effective signup signed registered "
    "registration joined ordered posted submitted inserted hired hire"
)
ENDING = _set(
    "closed close cancelled canceled cancel cancellation churned churn end ended to until thru through expired expiry "
    "expire expiration deleted resolved terminated termination left death died completed finished paid shipped "
    "delivered delivery due returned"
)
UPDATE = _set("last latest recent updated update modified changed edited refreshed synced loaded")
VALIDITY = _set("valid effective to until thru through end expiry expiration")
CURRENT = _set("current latest active")
STATE = CURRENT | _set("status state inactive churned churn cancelled canceled deleted closed balance lifetime ltv")
ADDRESS = _set("city zip zipcode postcode postal country address street")
EVENT = _set(
    "order invoice transaction purchase sale receipt basket cart payment booking shipment session visit event "
    "encounter claim ticket race match game trip call message post"
)
PERIOD = _set("year month week quarter period season")
SEQUENCE = _set("line item seq sequence position version year month date day")
_MEASURE = _set(
    "count total sum score point goal rating rank round age year month week day hour minute price cost amount salary "
    "quantity qty size length height weight duration distance percent pct"
)
_AFFIXES = _set("tbl table dim fact raw stg data dataset")


def is_id(column: str) -> bool:
    """Return whether a column is named like a key, as id, customer_no and customerid are."""
    parts = words(column)
    if not parts or (parts[0] in ("no", "num", "number") and len(parts) > 1):  # num_children counts something
        return False
    return parts[-1] in ID or parts[0] in ("id", "fk", "pk") or _glued(parts[-1]) is not None


def _glued(word: str) -> str | None:
    """Return the "customer" of "customerid", or None for ordinary words such as "paid" and "monkey"."""
    for ending in ("id", "key"):
        if (
            word.endswith(ending)
            and len(word) > len(ending) + 3
            and not word.endswith(("aid", "oid", "uid", "alid", "ybrid"))
        ):
            return word.removesuffix(ending)
    return None


@lru_cache(maxsize=10_000)
def stem(column: str) -> tuple[str, ...]:
    """Return the words of a column's name without those that only say "key": home_team_id gives home, team."""
    parts = [part for part in words(column) if part not in ID]
    if parts and (glued := _glued(parts[-1])):
        parts[-1:] = words(glued)
    return tuple(parts)


def subject(table: str) -> tuple[str, ...]:
    """Return the words that say what a table is about: dim_customers gives customer."""
    parts = words(table.rpartition(".")[2])
    return tuple(part for part in parts if part not in _AFFIXES) or parts


@lru_cache(maxsize=10_000)
def is_own_id(table: str, column: str) -> bool:
    """Return whether a column is named as this table's key: id, or paper_id in paper."""
    if not is_id(column):
        return False
    about = "".join(stem(column))
    if not about:
        return words(column)[-1] in ("id", "pk", "uuid", "guid") and not any(map(str.isdigit, column))
    return about == "".join(subject(table)) and not any(map(str.isdigit, column[-4:]))


def mentions(column: str, vocabulary: frozenset[str]) -> bool:
    """Return whether any word of a name is in the vocabulary."""
    return not vocabulary.isdisjoint(words(column))


def names_a_time(column: str) -> bool:
    """Return whether a column is named like a point in time, as event_ts, created and valid_from are."""
    return mentions(column, TIME - {"ms"} | DATE | VALIDITY | BEGINNING | {"closed", "last"}) or any(
        word.endswith(("date", "time", "stamp")) for word in words(column)
    )


def ends_with(column: str, vocabulary: frozenset[str]) -> bool:
    """Return whether the last word of a name is in the vocabulary."""
    return not vocabulary.isdisjoint(words(column)[-1:])


@lru_cache(maxsize=10_000)
def is_pair_end(column: str) -> bool:
    """Return whether a column is named like one end of a link, as source, from_id and id1 are."""
    about, numbered = stem(column), any(map(str.isdigit, column))
    if not about:
        return numbered and is_id(column)
    return about[0] in PAIR and not (numbered and len(about[0]) == 1)  # A1, A2, ... only number the columns


def is_bare_end(column: str) -> bool:
    """Return whether a name is the end of a link itself, as home and from_node are, unlike home_crowd."""
    return is_pair_end(column) and (is_id(column) or PAIR.issuperset(words(column)))


def is_measure(column: str) -> bool:
    """Return whether a column is named like an amount, as score, num_replies and home_shots are."""
    parts = words(column)
    if not parts or is_id(column):
        return False
    plural = column.casefold().endswith("s") and not parts[-1].endswith("s")
    return parts[-1] in _MEASURE or (len(parts) > 1 and (plural or parts[0] in ("n", "num", "number", "total")))


def naming(column: str, parent: str) -> int:
    """Score how plainly a column names a table: 3 for team_id and team, 2 for home_team_id, 1 for dept_id, else 0."""
    about, table = stem(column), subject(parent)
    if not about or not table:
        return 0
    if "".join(about) == "".join(table):
        return 3
    if about[-len(table) :] == table or (is_id(column) and about[-1] == table[-1]):
        return 2
    return int(is_id(column) and abbreviates(column, parent))


def abbreviates(column: str, parent: str) -> bool:
    """Return whether a column's last word is short for a table's, as dept is for department."""
    short, full = "".join(stem(column)[-1:]), "".join(subject(parent)[-1:])
    letters = iter(full)
    return len(short) > 2 and short[:2] == full[:2] and all(letter in letters for letter in short)
