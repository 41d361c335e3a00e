-- mutual_information(table_name, first, second), in nats.
-- One row.
select greatest(sum(observed / total * ln(observed * total / row_total / column_total)), 0) as mutual_information
from ({margins}) as margins
