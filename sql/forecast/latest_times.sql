-- The latest times at which there are events.
-- One row per time.
select distinct moment from ({events}) as events where id is not null and moment <= {last} order by moment desc limit {most}
