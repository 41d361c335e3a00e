-- The known labels among a row's direct neighbors, with the prior to decide ties and empty cases.
-- One row per row.
select wanted.position, {masses}
from {rows} as wanted
left join (select position, {counts} from ({totals}) as totals group by position) as votes
    on votes.position = wanted.position
