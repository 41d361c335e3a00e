-- How many rows reach anything along each to-many path or direct link, and how many of them are to be predicted.
-- One row per path that any row has.
select reached.path, count(*) as size, count(*) - count(known."row") as asked
from (
    select attributes.name as path, summary."row"
    from {_many} as summary
    join {_attributes} as attributes on attributes.attribute = summary.attribute
    where summary.form = 'rows'
    union all
    select linked.path, place."row"
    from (select distinct path, position from ({linked}) as ends) as linked
    join {_index} as place on place.position = linked.position
) as reached
left join {known} as known on known."row" = reached."row"
group by reached.path
