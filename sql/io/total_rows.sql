-- Some rows whose first cell is a word for a total.
-- One row per such row, up to a limit.
select *
from {table}
where regexp_full_match(lower({first}), {total})
limit {most}
