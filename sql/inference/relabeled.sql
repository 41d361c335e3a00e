-- The classes that the hidden rows show in the next round: a random share of them take their best one.
-- One row per row without a label.
select position, case when {draw} < {share} then best else held end as class
from ({scores}) as scores
