-- How many known rows each class has.
-- One row per class that has any.
select class, count(*) as members
from {known}
group by class
