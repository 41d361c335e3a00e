-- The rows of each class, and those without a label.
-- One row per class, and one for NULL.
select {target} as label, count(*) as n
from universal
group by all
order by n desc
