-- The links of one path as seen from one of their ends.
-- One row per (source, target).
select pairs.{near} as source, pairs.{far} as target, pairs.{way} as weight
from {pairs} as pairs
where pairs.source <> pairs.target and pairs.{way} > 0
