-- A forecast's rows. Each has the outcome of one window after its cutoff as its label, and those of the windows before
-- the cutoff as further columns. A window without events has the outcome of no rows. The rows to predict come last.
-- One row per (row, cutoff, step), but for those whose outcome is NULL.
with chosen as ({chosen}),
wanted as (
    select chosen.place, chosen.id, chosen.cutoff, chosen.step, windows.back, windows.number as window_number
    from chosen
    cross join {backs} as backs (back)
    join {windows} as windows (cutoff, back, number, closes)
        on windows.back = backs.back and windows.cutoff = case when backs.back = 0 then chosen.target else chosen.cutoff end
    where chosen.since < windows.closes
),
outcomes as ({outcomes}),
nothing as ({nothing}),
labels as (
    select place, cutoff, step, {pivoted}
    from (
        select
            wanted.place, wanted.cutoff, wanted.step, wanted.back,
            case when outcomes.id is null then nothing.value else outcomes.value end as value
        from wanted
        cross join nothing
        left join outcomes on outcomes.id = wanted.id and outcomes.window_number = wanted.window_number
    ) as found
    group by place, cutoff, step
)
select row_number() over (order by chosen.cutoff desc, chosen.place, chosen.step) as {row}, {columns}
from chosen
join {entities} as entities on entities.place = chosen.place
join {dates} as dates (number, as_of) on dates.number = chosen.cutoff
left join labels on labels.place = chosen.place and labels.cutoff = chosen.cutoff and labels.step = chosen.step
{further}
where chosen.cutoff = 0 or labels.v0 is not null
