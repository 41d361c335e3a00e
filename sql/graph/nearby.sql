-- The links from each row to its nearest, in the columns of pairs.sql.
-- One row per (source, target).
select source, target, 1 as listings, cast(1 as double) as forward, cast(1 as double) as backward
from {nearest} as link
