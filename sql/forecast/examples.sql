-- A forecast's rows. Each has the outcome of the window after its cutoff as its label, and those of the windows before
-- it as further columns. A window without events has the outcome of no rows. The rows to predict come last.
-- One row per (row, cutoff), but for those whose outcome is NULL.
with chosen as ({chosen}),
wanted as (
    select chosen.place, chosen.id, chosen.cutoff, windows.back, windows.number as window_number
    from chosen
    join {windows} as windows (cutoff, back, number, closes) on windows.cutoff = chosen.cutoff
    where chosen.since < windows.closes
),
outcomes as (
    select {id} as id, {window} as window_number, {outcome} as value
    from (
        select events.id as {id}, events.window_number as {window}{columns}
        from ({events}) as events
        semi join wanted on wanted.id = events.id and wanted.window_number = events.window_number
    ) as events
    group by {id}, {window}
),
nothing as (select {outcome} as value from {table} as events where false),
labels as (
    select place, cutoff, {pivoted}
    from (
        select
            wanted.place, wanted.cutoff, wanted.back,
            case when outcomes.id is null then nothing.value else outcomes.value end as value
        from wanted
        cross join nothing
        left join outcomes on outcomes.id = wanted.id and outcomes.window_number = wanted.window_number
    ) as found
    group by place, cutoff
)
select row_number() over (order by chosen.cutoff desc, chosen.place) as {row}, {keys}, dates.as_of as {as_of}, {labels}
from chosen
join {entities} as entities on entities.place = chosen.place
join {dates} as dates (number, as_of) on dates.number = chosen.cutoff
left join labels on labels.place = chosen.place and labels.cutoff = chosen.cutoff
where chosen.cutoff = 0 or labels.v0 is not null
