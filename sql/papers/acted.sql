-- Who played in those movies.
-- One row per (movie, actor).
select distinct movie_id, actor
from (select movie_id, unnest([actor_1_name, actor_2_name, actor_3_name]) as actor from ({movies}) as movies) as parts
where actor is not null
