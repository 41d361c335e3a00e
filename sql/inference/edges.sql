-- Some rows' neighbors along one relation, where a pair counts once. No weight is larger than `unit`.
-- One row per (source, target).
select {relation} as relation, link.source, link.target, {weight} as weight, {unit} as unit
from ({directed}) as link
semi join {rows} as wanted on wanted.position = link.source
group by link.source, link.target
