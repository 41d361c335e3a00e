-- How many rows without a label have a known neighbor.
-- One row per path that reaches any.
select path, count(distinct "row") as reached
from {neighbor_count}
where "row" not in (select "row" from {known})
group by path
