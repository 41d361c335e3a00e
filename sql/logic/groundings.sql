-- The groundings of one clause that the evidence does not already satisfy, reduced to their atoms of the target.
-- One row per combination of those atoms and of the values of the + variables.
select {clause} as clause, {columns}, count(*) as count
from {sources}
where {conditions}
group by all
