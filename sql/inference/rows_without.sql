-- Some columns of a relation, without the rows at some positions.
-- One row per row that is left.
select {columns}
from {relation} as own
anti join {unwanted} as unwanted on unwanted.position = own.position
