-- The known rows by some features' values.
-- One row per (feature, value, label).
select feature, value, label, count
from contingency
where feature in ({features})
order by all
