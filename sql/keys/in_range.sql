-- How many values of a key lie within the range of a column that may refer to it.
-- One row.
select count(*) as cells
from {table}
where try_cast({column} as hugeint) between {low} and {high}
