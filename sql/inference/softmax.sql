-- Probabilities from scores.
-- One row per row.
select position, {odds}
from (select position, {columns}, greatest({columns}) as top from {scores}) as scores
