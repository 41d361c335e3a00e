-- A table that has no time of its own, with that of each row's parent.
-- One row per row of the table.
select child.*, parent.moment as {name}
from {table} as child
left join (select {parent_key} as id, {time} as moment from {parent} as dated) as parent on parent.id = {key}
