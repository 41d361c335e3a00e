-- The items of a list column, or the tokens of a text column, in the form of values.sql.
-- One row per item.
select id, moment, {attribute} as attribute, unnest(items) as category, cast(null as double) as number
from (select {id} as id, {time} as moment, {items} as items from {table}) as lists
