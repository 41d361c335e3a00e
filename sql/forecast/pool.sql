-- A sample of the rows that have begun, or all of them.
-- One row per sampled row.
select place
from {entities}
where since < {at}
order by cast(place as bigint) * 1327217885 % {prime}
limit {most}
