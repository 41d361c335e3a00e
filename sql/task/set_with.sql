-- Three signs that a column is set along with a later date: it has no value while that is blank, it has other values
-- then, or it is the time until then. These are items of a select list over the column's table.
count({column}) filter (where {day} is null),
count(distinct {few}) filter (where {day} is null) + count(distinct {few}) filter (where {day} is not null)
    - count(distinct {few}),
covar_pop({number}, {day} - {time}) / nullif(
    stddev_pop({number}) filter (where {day} - {time} is not null)
    * stddev_pop({day} - {time}) filter (where {number} is not null), 0
)
