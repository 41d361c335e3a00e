-- How the classes of linked rows go together.
-- One row per path and direction.
select *
from autocorrelation
where feature is null
order by chi_square desc
