-- The features and their names. A flag needs no feature for being false.
-- Past the limit, those that the fewest rows have are not kept.
-- One row per feature.
with found as (
    select attribute, aggregate, category, count(*) as support
    from ({cells}) as cells
    group by attribute, aggregate, category
    union all
    select attribute, 'history', null, {rows} from {_attributes} where form = 'history'
),
named as (
    select
        found.*, attributes.path, attributes.name as source,
        attributes.name || ' = ' || chr(39) || replace(category, chr(39), chr(39) || chr(39)) || chr(39) as test
    from found
    join {_attributes} as attributes on attributes.attribute = found.attribute
    where attributes.content and not (attributes.flag and aggregate = 'equals' and category in ('false', '0'))
)
select
    case aggregate
        when 'value' then source
        when 'history' then source
        when 'component' then source || '[' || category || ']'
        when 'equals' then test
        when 'null' then source || ' is null'
        when 'rows' then 'count(' || source || ')'
        when 'mode' then 'mode(' || source || ')' || substr(test, length(source) + 1)
        else aggregate || '(' || coalesce(test, source) || ')'
    end as feature,
    path, source, attribute, aggregate, category, support,
    aggregate in ('value', 'history', 'component', 'rows', 'sum', 'avg', 'min', 'max') as is_number,
    row_number() over (order by category is not null and aggregate <> 'component', support desc, source, aggregate, category) <= {most} as kept,
    cast(row_number() over (order by source, attribute, aggregate, category) - 1 as integer) as serial
from named
