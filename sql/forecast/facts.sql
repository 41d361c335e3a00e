-- What each row of a forecast shares with others, as text and as a number for each distinct text.
-- One row per row of the table that is asked about.
select *{ranks}
from (
    select entities.place, coalesce(entities.moment + {lead}, entities.since) as since{values}
    from {asked}
    join {entities} as entities on {same_row}
) as facts
