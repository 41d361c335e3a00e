-- The rows of Parquet parts, with the columns that their folders' names give. These are lists that the part's number indexes.
-- One row per row, in the order of the parts.
select * exclude ({number}), {columns}
from (select *, cast(file_index as bigint) + 1 as {number} from {stored})
