-- How the rows that share an id differ, among one part in {parts} of the ids. `changes` has a letter for each column.
-- One row per (copies, changes), the commonest first.
with with_id as (
    select *
    from (select {id} as id, {values} from {table}) as cells
    where id is not null and hash(id) % {parts} = 0
),
counted as (
    select id, count(*) as copies from with_id group by id
),
compared as (
    select count(*) as copies, concat({changes}) as changes
    from with_id
    semi join (select id from counted where copies > 1) as repeated on repeated.id = with_id.id
    group by with_id.id
)
select * from (
    select copies, changes, count(*) as ids from compared group by copies, changes
    union all
    select 1 as copies, '' as changes, count(*) as ids from counted where copies = 1
) as kinds
order by ids desc, copies, changes
limit {most}
