-- The examples of a question: each one's position, its key as the source wrote it, and its label if that is known.
-- One row per example. Where a question has cutoffs, the key ends with the cutoff.
select place.position, own.*, known.label
from ({keys}) as own
join {_index} as place on place."row" = own."row"
left join {known} as known on known."row" = own."row"
