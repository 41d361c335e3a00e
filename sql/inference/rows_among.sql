-- Some columns of a relation, for those of its rows whose position is wanted.
-- One row per row of that relation that is wanted.
select {columns}
from {relation} as own
semi join {wanted} as wanted on wanted.position = own.position
