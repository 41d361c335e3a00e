-- How many rows reach anything along each to-many path or direct link, and how many of them are to be predicted.
-- Of very many rows, each of a sample stands for `step` of them.
-- One row per path that any row has.
with sample as (
    select place."row", place.position, known."row" is null as is_asked,
        case when known."row" is null then {asked_step} else {known_step} end as step
    from {_index} as place
    left join {known} as known on known."row" = place."row"
    where place.position % case when known."row" is null then {asked_step} else {known_step} end = 0
),
reached as (
    select attributes.name as path, sample.position, sample.is_asked, sample.step
    from {_many} as summary
    join {_attributes} as attributes on attributes.attribute = summary.attribute
    join sample on sample."row" = summary."row"
    where summary.form = 'rows'
    union all
    select distinct ends.path, sample.position, sample.is_asked, sample.step
    from ({linked}) as ends
    join sample on sample.position = ends.position
)
select path, sum(step) as size, sum(case when is_asked then step else 0 end) as asked
from reached
group by path
