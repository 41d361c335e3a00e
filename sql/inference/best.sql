-- Each row with the class of its largest column. The first class wins a tie.
-- One row per row.
select topped.*, case top {cases} end as best
from (select scores.*, greatest({columns}) as top from ({scores}) as scores) as topped
