-- The coordinates that the rows have from a parent.
-- One row per target row that has that parent.
select
    place.position,
    max(case when summary.attribute = {first} then summary.low end) as a,
    max(case when summary.attribute = {second} then summary.low end) as b
from {_summaries} as summary
join {_index} as place on place."row" = summary."row"
where summary.attribute in ({first}, {second})
group by place.position
