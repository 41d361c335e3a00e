-- What a method inferred, with the reasons of the rows that have any.
-- One row per row to predict.
select inferred.*, coalesce(explained.reasons, '') as reasons
from ({inferred}) as inferred
left join {reasons} as explained on explained.position = inferred.position
