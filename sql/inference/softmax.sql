-- Probabilities from class scores. Taking off the largest keeps the exponentials finite.
-- One row per row.
with topped as (
    select position, {columns}, greatest({columns}) as top from {scores}
),
odds as (
    select position, {odds} from topped
)
select position, {shares}
from (select position, {columns}, {whole} as whole from odds) as summed
