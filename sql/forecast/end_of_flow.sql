-- The time of the last event that is part of the flow. The flow has ended where only a few events are left, they reach
-- further than any recent pause, and at no time do they come to a twentieth of the recent rate.
-- One row.
with gaps as (select *, "first" - lag("last") over (order by "last") as gap from {steps} as steps),
paced as (
    select
        "last",
        sum(size) over (order by "last") as so_far,
        sum(size) over () as total,
        max("last") over () as very_last,
        sum(size) over recent / ("last" - min("first") over recent + {step}) as rate,
        max(gap) over recent as pause
    from gaps
    window recent as (order by "last" rows between 27 preceding and current row)
),
tail as (select * from paced where total - so_far <= greatest(total / 20, 1)),
ends as (
    select ending."last"
    from tail as ending
    join tail as later on later."last" > ending."last"
    where ending.very_last - ending."last" > greatest(ending.pause, {least_pause})
    group by ending."last"
    having max((later.so_far - ending.so_far) / (ending.rate * (later."last" - ending."last"))) <= 0.05
)
select min("last") as "last" from (select "last" from ends union all select max("last") from paced) as candidates
