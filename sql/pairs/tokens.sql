-- The categories, words or list items that each row of one side reaches. One that a single row has links none.
-- One row per (row, token).
select position, token, coalesce(min(moment), '-inf') as moment
from (select position, moment, {token} as token from ({reached}) as reached) as tokens
where token <> '' and coalesce(moment, '-inf') < {cutoff}
group by position, token
qualify count(*) over (partition by token) > 1
order by position, token
