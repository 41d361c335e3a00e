-- What the items of a list, or the tokens of a text, are like.
-- One row.
select
    count(*) as items,
    count(distinct item) as "distinct",
    coalesce(avg(len(string_split(item, ' '))), 0) as words
from (select unnest({items}) as item from {table})
where item <> ''
