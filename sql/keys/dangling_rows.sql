-- The rows in which any of several keys names no parent.
-- One row.
select count(*) as dangling
from {table} as child
where {conditions}
