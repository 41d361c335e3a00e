-- The predictions as a user gets them: each row's key, and then the other columns.
-- One row per row to predict, in key order.
select {columns}
from ({keys}) as keyed
join ({predicted}) as predicted on predicted.position = keyed.position
order by keyed.position
