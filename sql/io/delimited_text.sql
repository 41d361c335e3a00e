-- Every field of a delimited file, as text. With nothing left to DuckDB's sniffer, no row is dropped or retyped.
-- One row per record.
select *
from read_csv(
    {path}, columns = { {columns} }, delim = {separator}, quote = '"', escape = '"', new_line = '\n', comment = '',
    header = {header}, auto_detect = false, strict_mode = true, max_line_size = {longest_line},
    hive_partitioning = false, compression = 'none'
)
