-- The features of one series, in the form of aggregates/cells.sql.
-- One row per (row, feature) that has a value.
select "row", attribute, 'history' as aggregate, cast(null as varchar) as category, value
from (
    select series."row", features.attribute, case features.statistic {cases} end as value
    from {series} as series
    join {features} as features (attribute, statistic, span) on features.span = series.span
) as cells
where value is not null
