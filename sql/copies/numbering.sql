-- Whether a column numbers the rows of each owner without a gap, among one part in {parts} of the owners.
-- One row.
with owners as (
    select count(distinct number) as numbers, min(number) as low, max(number) as high
    from (select {owner} as owner, cast({number} as double) as number from {table}) as cells
    where hash(owner) % {parts} = 0
    group by owner
)
select
    count(*) as owners,
    count(*) filter (where numbers > 1) as with_several,
    count(*) filter (where low <> {first} or high <> {first} + {step} * (numbers - 1)) as with_gaps
from owners
