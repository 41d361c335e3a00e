"""The sentence that says which known rows the split `auto` holds out, and why."""

from collections.abc import Sequence

from relpipe._core.names import listed, quoted
from relpipe._validation.planning.columns import counts_days, plain_name, plain_names
from relpipe._validation.planning.matching import NeighborShortfall
from relpipe._validation.planning.orders import LaterRows
from relpipe._validation.planning.periods import SLACK

_MOST_NAMES = 3  # of columns, in one sentence
OF_COPIES_ALONE = "Checked by holding out rows together with their copies, because many known rows have some."


def of_automatic_split(
    clauses: Sequence[str],
    weighted_names: Sequence[str],
    blanked_names: Sequence[str],
    *,
    has_random_rows: bool,
    is_unmatched: bool,
) -> str:
    """Return the whole reason. It names what is held out together, or else what is weighted, or else what is blank."""
    if clauses:
        reason = f"Checked by holding out {'; and '.join(clauses)}."
        if has_random_rows:
            reason += " Random rows stand for the rest."
    elif weighted_names:
        names = listed(plain_names(weighted_names), _MOST_NAMES)
        reason = f"Checked on known rows weighted to be like the rows to predict, which differ in {names}."
    elif is_unmatched:
        reason = "Checked on known rows held out at random."
    elif blanked_names:
        names = listed(plain_names(blanked_names), _MOST_NAMES)
        reason = f"Checked on known rows held out at random, which were made to lack {names} as the rows to predict do."
    else:
        reason = "Checked on known rows held out at random, because the rows to predict look like them."
    if is_unmatched:
        reason += " No known rows differ quite as the rows to predict do, so the range is widened."
    return reason


def of_later_rows(later: LaterRows, share: float) -> str:
    """Say which rows are held out for the later rows, which are a `share` of the rows to predict, and why."""
    order = later.order
    name = quoted(plain_name(order.name))
    subject = _rows_to_predict(share)
    is_forward = order.sign > 0
    if order.source == "key":
        end = "last" if is_forward else "first"
        return f"the {end} known rows, because {subject} come {end} by their key, and the rows change along it"
    if order.source == "number":
        end = "highest" if is_forward else "lowest"
        side = "higher" if is_forward else "lower"
        return f"the rows with the {end} {name}, because {subject} have a {side} one than the known rows"
    held_out = f"the {'latest' if is_forward else 'earliest'} known rows by {name}"
    side = "later" if is_forward else "earlier"
    if counts_days(order.name) and round(later.gap) > 1 and later.gap > SLACK * later.span:
        return f"{held_out} after a gap of {round(later.gap):,} days, because {subject} are that much {side}"
    return f"{held_out}, because {subject} are {side}"


def of_shortfall(shortfall: NeighborShortfall, share: float) -> str:
    """Say which rows are held out for a shortfall that was found in a `share` of the rows to predict, and why."""
    name = quoted(plain_name(shortfall.adjacency.name))
    subject = _rows_to_predict(share * shortfall.share_to_predict)
    if shortfall.adjacency.are_copies:
        known_copies = "few known copies" if shortfall.level else "no known copy"
        return f"rows together with their copies, because {subject} have {known_copies}"
    if not shortfall.adjacency.is_partition:
        neighbors = "few known neighbors" if shortfall.level else "no known neighbor"
        return f"whole regions along {name}, because {subject} have {neighbors} along it"
    if not shortfall.level:
        return f"whole groups of {name}, because {subject} are in groups with no known label"
    count = "one" if shortfall.level == 1 else f"{shortfall.level:g}"
    return f"groups of {name} with few labels left, because {subject} are in groups with at most {count} known"


def _rows_to_predict(share: float) -> str:
    """Return the subject of a sentence about a share of the rows to predict."""
    percentage = f"{share:.0%}"
    return "the rows to predict" if percentage == "100%" else f"{percentage} of the rows to predict"
