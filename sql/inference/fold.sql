-- One of several parts of the known rows, by a seeded draw for each row.
-- One row per known row in the part.
select position
from {known}
where floor({draw} * {folds}) = {number}
