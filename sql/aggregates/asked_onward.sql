-- The moments at which target rows ask, carried one step along a path to a parent's own key for the next step.
-- One row per (id, moment).
select distinct parents.onward as id, asked.moment
from ({asked}) as asked
join (select {id} as id, {onward} as onward from {table}) as parents on parents.id = asked.id
