-- Whether each row is among those that are likeliest to be the class of interest.
-- One row per row to predict.
select predicted.*, row_number() over (order by {probability} desc, position) <= {most} as is_flagged
from ({predicted}) as predicted
