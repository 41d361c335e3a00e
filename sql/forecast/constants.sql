-- The most rows that share a key, and for each of some columns whether those rows always agree in it.
-- One row.
select max(size), {all}
from (select count(*) as size, {each} from {table} as own where {named} group by {key}) as by_key
