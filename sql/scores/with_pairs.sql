-- Past lists of items, with whether each item was right in its window, and how many true items its row had there.
-- One row per listed item. `label_of_popular` is whether a list of the most popular items was right at that rank.
with windows as (
    select cast(as_of as timestamp) as as_of, opens, closes
    from {windows} as windows (as_of, opens, closes)
    where opens < closes
),
events as (
    select "first", "second", moment, min(moment) over (partition by "first", "second") as since
    from ({pairs}) as pairs
    where "second" in (select {position} from {item_table} as typed where {offered})
),
truth as (
    select distinct windows.as_of, "first", "second"
    from events
    join windows on events.moment >= windows.opens and events.moment < windows.closes
    where not {only_new} or events.since >= windows.opens
),
had as (
    select windows.as_of, "first", "second", max(exp((moment - opens) / (closes - opens))) as recency
    from events
    join windows on events.moment < windows.opens
    group by all
),
popular as (
    select as_of, "second", row_number() over (partition by as_of order by sum(recency::decimal(18, 9)) desc, "second") as place
    from had
    group by as_of, "second"
),
-- A true item's rank is its place among the popular ones, less those before it that the row has had.
popular_hits as (
    select as_of, "first", place - count(*) filter (where not is_true) over (partition by as_of, "first" order by place) as rank
    from (
        select as_of, "first", "second", true as is_true from truth
        union all
        select as_of, "first", "second", false from had where {only_new}
    ) as pairs
    join popular using (as_of, "second")
    qualify is_true
),
placed as (
    select past.*, own.position as "second"
    from (select past.*, own.position as "first" from {past} as past left join ({rows}) as own on {same_row}) as past
    left join ({items}) as own on {same_item}
)
select
    placed.run, placed."first", placed.prediction as rank, placed.probability, placed."first" is not null as is_found,
    placed."first" is not null and windows.opens is not null as is_due, truth."first" is not null as label,
    popular_hits.rank is not null as label_of_popular, coalesce(sizes.relevant, 0) as relevant
from placed
left join windows on windows.as_of is not distinct from placed.as_of
left join truth
    on truth.as_of is not distinct from placed.as_of and truth."first" = placed."first" and truth."second" = placed."second"
left join popular_hits
    on popular_hits.as_of = placed.as_of and popular_hits."first" = placed."first" and popular_hits.rank = placed.prediction
left join (select as_of, "first", count(*) as relevant from truth group by all) as sizes
    on sizes.as_of is not distinct from placed.as_of and sizes."first" = placed."first"
