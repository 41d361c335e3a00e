-- Every aggregate of every attribute. Count and Mode appear only where a row reaches some category more than once,
-- since otherwise they only repeat Exists.
-- One row per (row, attribute, aggregate, category).
select
    "row", attribute,
    case when category is not null then 'equals' when number is not null then 'value' else 'null' end as aggregate,
    category, coalesce(number, 1) as value
from {single}
union all
select "row", attribute, 'rows', null, n from {many} where form = 'rows'
union all
select "row", attribute, 'exists', category, 1 from {many} where category is not null
union all
select "row", attribute, 'count', category, n from ({repeating}) as counts
union all
select "row", attribute, 'mode', category, 1 from ({modes}) as modes
union all
select
    "row", attribute, aggregate, null,
    case aggregate
        when 'sum' then cast(total as double) * unit
        when 'avg' then cast(total as double) * unit / n
        when 'min' then low
        when 'max' then high
    end
from {many}
cross join (values ('sum'), ('avg'), ('min'), ('max')) as aggregates (aggregate)
where form = 'number' or (form = 'date' and aggregate <> 'sum')
