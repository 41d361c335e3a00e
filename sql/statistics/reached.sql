-- How many rows without a label have a known neighbor.
-- One row per path that reaches any.
select counts.path, count(distinct counts."row") as reached
from {neighbor_count} as counts
anti join {known} as known on known."row" = counts."row"
group by counts.path
