-- The rows of a table of plans that are known, with the values of their features.
-- One row per such row.
select {link} as link, {day} as moment, {until} as last_day, {entered} as entered, {values}
from {table} as own
where {is_known}
