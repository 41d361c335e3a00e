-- mutual_information(table_name, first, second), in nats.
-- One row.
select coalesce(max(information), 0) as mutual_information
from ({relevance}) as relevance
