-- Which of some relations a row takes part in, as a text of ones and zeros.
-- One row per row.
select wanted.position, concat('', {flags}) as role
from {rows} as wanted
left join {edges} as edges on edges.source = wanted.position
group by wanted.position
