-- The name of each type that a column refers to in a table of types.
-- One row per type in use.
select id, name
from (select {key} as id, cast({label} as varchar) as name from {types}) as types
where name is not null and id in (select {value} from {table})
order by id
