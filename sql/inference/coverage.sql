-- How many rows take part in a relation, and how many links or memberships they have.
-- One row.
select count(distinct {position}) as linked, count(*) as links
from ({relation}) as taking_part
