-- The cells that hold something, but become NULL when the column gets its type.
-- One row.
select count(*) as cells, min({value}) as example
from {table}
where {value} is not null and lower({value}) not in ({markers}) and {typed} is null
