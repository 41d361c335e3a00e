-- Each row with its classes as pairs of a negated probability and a class number, so that the likeliest sorts first.
-- One row per row.
select inferred.*, list_sort([{pairs}]) as ranked
from ({inferred}) as inferred
