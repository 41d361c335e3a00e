-- The class against the commonest class among a row's known neighbors, from which AD is measured.
-- One row per (path, mode, label).
select modes.path, modes.label as mode, own.{target} as label, count(*) as n
from neighbor_mode as modes
join universal as own on own."row" = modes."row"
where own.{target} is not null
group by all
order by all
