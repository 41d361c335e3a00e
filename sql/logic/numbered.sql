-- A formula's groundings, each with the number of its weight.
-- One row per grounding.
select dense_rank() over (order by {each}) - 1 as weight, *
from ({groundings}) as groundings
