-- What was inferred for each row, plus its offset. That makes a date of the days since another.
-- One row per row to predict.
select inferred.position, {columns}
from ({inferred}) as inferred
join ({offsets}) as offsets on offsets.position = inferred.position
