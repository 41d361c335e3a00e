-- The summaries that the items of a row's list of ids have reached, as one.
-- One row per (row, attribute, category).
select "row", attribute, category, sum(n) as n, sum(total) as total, min(low) as low, max(high) as high
from ({arrived}) as arrived
group by "row", attribute, category
