-- The constants over which a foreign key ranges: the values of the column that it refers to, as text.
-- One row per row of the parent that has a value.
select {text} as value
from {parent}
where {text} is not null
