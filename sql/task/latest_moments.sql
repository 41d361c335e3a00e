-- The latest times at which rows began or ended, which show where the data ends.
-- One row per moment.
select moment
from (
    select start as moment from ({waits}) as waits
    union all
    select start + duration * {unit} from ({waits}) as waits
) as moments
where moment is not null
order by moment desc
limit {most}
