-- Whether a model's run at {new} and its latest earlier one have the same rows.
-- One row: the rows of the earlier run, and the different rows of both together.
select
    (select count(*) from {table} where {model} = {id} and {run_at} = earlier.latest) as earlier_rows,
    (select count(*) from (
        select distinct {columns}
        from {table}
        where {model} = {id}
          and {run_at} in ({new}, (select max({run_at}) from {table} where {model} = {id} and {run_at} <> {new}))
    ) as both_runs) as different_rows
from (select max({run_at}) as latest from {table} where {model} = {id} and {run_at} <> {new}) as earlier
