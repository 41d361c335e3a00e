-- What some number columns hold. Only whole numbers can be keys or codes, so only they are counted apart.
-- One row per column that has a value.
select
    number,
    count(value) as filled,
    count(distinct case when value = floor(value) then value end) as "distinct",
    bool_and(value = floor(value) and abs(value) < {largest_whole}) as whole,
    min(value) as low,
    max(value) as high
from ({cells}) as cells
where isfinite(value)
group by number
