-- Whose events count for each row: all that a path had reached before the row's time.
-- One row per (row, lead).
select distinct near."row", far.v0 as id, near.moment
from ({near}) as near
join ({far}) as far on far.id = near.id
where far.moment is null or far.moment < near.moment
