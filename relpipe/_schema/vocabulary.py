"""What column names conventionally mean. Every name-based guess starts here."""

from functools import lru_cache

from relpipe._core.names import words


def _set(text: str) -> frozenset[str]:
    return frozenset(words(text))


ID = _set(
    "id key code no nr num number ref fk pk sk uuid guid "
    "cod codigo código codice kod kode cd clave cve chave numero número numéro nro nummer identifiant identifier "
    "код номер ид"
)
PAIR = _set(
    "source target src dst dest from to citing cited head tail u v a b node vertex follower followee followed "
    "sender receiver recipient parent child home away winner loser buyer seller origin destination friend"
)
SELF = _set(
    "parent master manager mgr boss supervisor report mentor referrer referred mother father spouse advisor adviser "
    "reply superior super previous prev next root head chief friend related similar "
    "jefe padre pai chefe gerente chef vorgesetzter responsable induk"
)
PEOPLE = _set(
    "user employee staff person member account admin worker agent emp personnel salesperson "
    "usuario empleado persona funcionario pessoa empregado utilisateur employe benutzer mitarbeiter utente pegawai"
)
ROLE = _set(
    "manager mgr boss supervisor rep representative owner author creator editor assignee assigned reporter approver "
    "reviewer agent salesperson salesman clerk operator handler chief head leader lead contact "
    "jefe chefe gerente chef responsable vendedor representante autor auteur"
)
KIND = _set("type kind status state class category group level role tipo estado typ")
TYPE = _set("type kind class model table")
WHOLE = _set("header master list head name info data detail")  # after a table's subject, in the name of its main table
SATELLITE = _set(
    "info detail profile extra ext extension meta metadata setting config stat history text data backup copy"
)
NATURAL = _set(
    "sku email username login slug isbn issn ean upc vin ssn iban iata icao iso ticker symbol abbreviation handle"
)
CALENDAR = _set("year month week quarter period season date day time timestamp")
TOKEN = _set("word token term feature tag keyword gram ngram")
ENTITY = _set("author actor director owner artist composer employer company studio publisher household team seller")
CLASS = _set("type class label category status kind cluster segment")
CODE = CLASS | _set("zip zipcode postcode code")
WEIGHT = _set("weight w strength similarity count")
DATE = _set("date day time timestamp issued created updated dob")
MOMENT = _set("date datetime timestamp")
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
PLAN = _set(
    "plan plans planned schedule scheduled expected promised promotion promotions promo promos campaign campaigns "
    "offer offers discount discounts markdown markdowns price prices holiday holidays calendar booking bookings "
    "reservation reservations"
)
VALIDITY = _set("valid effective to until thru through end expiry expiration")
ADDRESS = _set("city zip zipcode postcode postal country address street")
EVENT = _set(
    "order invoice transaction purchase sale receipt basket cart payment booking shipment session visit event "
    "encounter claim ticket race match game trip call message post"
)
PERIOD = _set("year month week quarter period season semester term")
SEQUENCE = _set("line item seq sequence position version year month date day")
_MEASURE = _set(
    "count total sum score point goal rating rank round age year month week day hour minute price cost amount salary "
    "quantity qty size length height weight duration distance percent pct"
)
_ONLY_IDS = _set("id fk pk uuid guid")
_LEADING_ID = _set("id fk pk cod codigo código codice kode kd cd clave cve код ид")
_NO_IDS = _set(
    "paid unpaid prepaid said laid maid raid void avoid android steroid asteroid fluid liquid squid valid "
    "invalid hybrid "
    "grid solid rapid acid humid vivid covid lipid rigid pyramid orchid madrid david skid slid kid bid mid outbid"
)
_AFFIXES = _set("tbl tb tab t table dim fact raw stg data dataset ref lkp lookup mst")


@lru_cache(maxsize=10_000)
def is_id(column: str) -> bool:
    """Return whether a column is named like a key, as id, customer_no and customerid are."""
    parts = words(column)
    if not parts or (parts[0] in ("no", "num", "number") and len(parts) > 1):  # num_children counts something
        return False
    return parts[-1] in ID or "id" in parts or parts[0] in _LEADING_ID or _glued(parts[-1]) is not None


def is_surely_id(column: str) -> bool:
    """Return whether a name has a word for a key that no amount has, as customer_id does and lot_number does not."""
    return mentions(column, _ONLY_IDS)


def is_glued_id(column: str) -> bool:
    """Return whether a name only ends or starts as a key's would, as customerid does, and repaid too."""
    return is_id(column) and not mentions(column, ID | _LEADING_ID)


def may_be_code(column: str) -> bool:
    """Return whether a name allows that the spelling of a column's values means something: sku and part_code do."""
    return not is_id(column) or ends_with(column, CODE)


def _glued(word: str) -> str | None:
    """Return the "customer" of "customerid", or None for ordinary words such as "paid" and "monkey"."""
    for ending in ("id", "key", "code", "no"):
        least = len(ending) + (2 if ending == "id" else 4)
        if (
            word.endswith(ending)
            and len(word) >= least
            and word not in _NO_IDS
            and (ending != "no" or word[-3] not in "aeiouyr")
        ):
            return word.removesuffix(ending)
    return (
        word[2:]
        if word.startswith("id") and len(word) > 5 and not word.startswith(("ide", "idio", "idad", "idl"))
        else None
    )


@lru_cache(maxsize=10_000)
def stem(column: str) -> tuple[str, ...]:
    """Return the words of a column's name without those that only say "key": home_team_id gives home, team."""
    parts = [part for part in words(column) if part not in ID]
    if len(parts) > 1 and len(parts[-1]) == 1:  # page_id_a
        parts.pop()
    if parts and (glued := _glued(parts[-1])):
        parts[-1:] = words(glued)
    return tuple(parts)


@lru_cache(maxsize=10_000)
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
    named = "".join(subject(table))
    return (about == named or (named.startswith(about) and named[len(about) :] in ("s", "e", "n", "en"))) and not any(
        map(str.isdigit, column[-4:])
    )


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
