"""When a class counts as rare. Accuracy then says next to nothing, and what matters is how well it is ranked."""

from relpipe._core.evidence import Evidence

_RARE_SHARE = 0.15  # of the labels, below which even a good model seldom finds the class the likeliest


def has_rare_class(evidence: Evidence) -> bool:
    """Return whether the target has a positive class, and few of the labels are of it."""
    target = evidence.target
    if target.positive is None:
        return False
    shares = evidence.prior if target.shares is None else target.shares
    return bool(shares[target.positive] < _RARE_SHARE)
