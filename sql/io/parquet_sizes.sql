-- The bytes that Parquet files unpack to, by their own account.
-- One row per file that has rows.
select file_name, sum(total_uncompressed_size) as size
from parquet_metadata({paths})
group by file_name
