-- Every aggregate of every attribute, for the learners and for the view `universal`.
-- Count and Mode would only repeat Exists unless a row reaches some category more than once, or did when a model was
-- fitted, so the learners get them only then. The first category in sort order wins a tie, where mode() would vary.
-- One row per (row, attribute, aggregate, category).
with counts as not materialized (
    select "row", attribute, category, n
    from {many}
    where category is not null and form <> 'vector'
      and attribute in (select attribute from {many} where {all_counts} or (form = 'category' and (n > 1 or counted)))
),
modes as (
    select "row", attribute, category
    from counts
    qualify row_number() over (partition by "row", attribute order by n desc, category) = 1
)
select
    "row", attribute,
    case when category is not null then 'equals' when number is not null then 'value' else 'null' end as aggregate,
    category, coalesce(number, 1) as value
from {single} as single
union all
select "row", attribute, 'rows', null, n from {many} where form = 'rows'
union all
select "row", attribute, 'exists', category, 1 from {many} where category is not null and form <> 'vector'
union all
select "row", attribute, 'component', category, cast(total as double) / n from {many} where form = 'vector'
union all
select "row", attribute, 'count', category, n from counts
union all
select "row", attribute, 'mode', category, 1 from modes
union all
select
    "row", attribute, aggregate, null,
    case aggregate
        when 'sum' then cast(total as double) * unit
        when 'avg' then cast(total as double) * unit / n
        when 'min' then low
        when 'max' then high
    end
from {many} as summary
join {numeric} as aggregates (form, aggregate) on aggregates.form = summary.form
