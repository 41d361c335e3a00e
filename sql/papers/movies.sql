-- The US movies of 1996 to 2001 in the IMDb 5000 table, with what is known before a release, and whether they took
-- more than the median. Facebook likes stand in for the paper's ratings of people.
-- One row per movie.
select
    row_number() over (order by movie_imdb_link) as movie_id,
    gross > median(gross) over () as hit,
    title_year as year, genres, content_rating, duration, budget, director_name as director,
    director_facebook_likes as director_likes, cast_total_facebook_likes as cast_likes,
    actor_1_name, actor_2_name, actor_3_name
from (
    select * from {movies}
    where country = 'USA' and title_year between 1996 and 2001 and gross is not null
    qualify row_number() over (partition by movie_imdb_link order by num_voted_users) = 1
) as chosen
