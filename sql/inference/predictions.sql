-- The result, as `classify` gives it.
-- One row per target row without a label, in key order.
select {columns}
from ({keys}) as hidden
join ({best}) as beliefs on beliefs.position = hidden.position
order by hidden.position
