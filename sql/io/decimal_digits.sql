-- Whether some numbers that are written as text have more digits than a double keeps, and whether all are whole.
-- One row.
select
    bool_or(length(trim(regexp_replace(value, '\D', '', 'g'), '0')) > 15 or length(split_part(value, '.', 1)) > 15) as long,
    bool_and(not contains(value, '.')) as whole
from (select {value} as value from {table})
