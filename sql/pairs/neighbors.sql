-- The rows that each row links to, with the share of their events that it reads. Past so many neighbors it reads none.
-- One row per (row, neighbor).
select
    links."first", links."second", sizes.events,
    case
        when row_number() over (partition by links."first" order by sizes.draw, links."second") > {most_neighbors} then 0
        else least({most_events} / greatest(sizes.events, 1), 1)
    end as share
from (select distinct "first", "second" from ({links}) as links) as links
join {sizes} as sizes on sizes.position = links."second"
