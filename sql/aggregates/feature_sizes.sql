-- How many features are dense numbers, and how many cells the others have.
-- One row.
select count(*) filter (where is_number) as numbers, coalesce(sum(support) filter (where not is_number), 0) as cells
from {_catalog}
where kept
