-- The key of each row of one side, as the source wrote it.
-- One row per position.
select own.position, written.* exclude (id)
from (select {position} as position, {own_id} as id from {table} as own) as own
join (select {id} as id, {keys} from {written}) as written on written.id = own.id
