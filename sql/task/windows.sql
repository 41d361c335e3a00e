-- Where some examples of a forecast lie in their series.
-- One row per row of the index, in its order.
select cutoff, "start", step, spread, dense_rank() over (order by {series}) - 1 as series
from {index} as wanted
join (
    select
        {id} as id, {cutoff} as cutoff, {start} as "start", {step} as step,
        coalesce(cast({spread} as double), cast('nan' as double)) as spread, {keys}
    from {_rows} as own
) as own on own.id = wanted."row"
order by wanted.position
