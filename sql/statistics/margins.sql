-- The cells of contingency tables with their row, column and grand totals.
-- One row per cell that is not empty.
select
    path, feature, value, label,
    cast(count as double) as observed,
    sum(count) over (partition by path, feature, value) as row_total,
    sum(count) over (partition by path, feature, label) as column_total,
    sum(count) over (partition by path, feature) as total
from ({contingency}) as cells
