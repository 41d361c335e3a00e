-- The score of past lists, as the mean over the rows that have a true item. Precision is the mean over all rows.
-- One row per run.
with places as (
    select
        *, max(rank) over (partition by run) as top,
        sum({label}::int) over (partition by run, "first" order by rank) as hits_so_far
    from {joined}
),
lists as (
    select
        run, any_value(top) as top, count(*) as size, bool_or(is_found) as is_found, bool_or(is_due) as is_due,
        bool_or(is_due and (relevant > 0 or {metric} = 'precision')) as is_scored,
        case {metric}
            when 'map' then sum({label}::int * hits_so_far / rank) / nullif(least(any_value(relevant), any_value(top)), 0)
            when 'recall' then sum({label}::int) / nullif(any_value(relevant), 0)
            when 'precision' then avg({label}::int)
            else sum({label}::int / log2(rank + 1)) / list_sum(
                list_transform(range(least(any_value(relevant), any_value(top))::bigint), lambda place: 1 / log2(place + 2))
            )
        end as score
    from places
    group by run, "first"
)
select
    run, any_value(top)::integer as top, sum(size * is_found::int) as found, sum(size * is_due::int) as due,
    sum(size * is_scored::int) as scored, count(*) filter (where is_scored) as lists,
    avg(score) filter (where is_scored) as score, var_samp(score) filter (where is_scored) as variance
from lists
group by run
