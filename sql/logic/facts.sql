-- The true atoms of a predicate, with every constant as text. All others are false: the world is closed.
-- One row per atom.
select distinct *
from (select {values} from {table}) as atoms
where {filled}
