-- The names of the columns of Parquet files, and how many rows they have.
-- One row per file.
select file_name, named.columns, file.num_rows
from parquet_file_metadata({paths}) as file
join (select file_name, list(name) as columns from parquet_schema({paths}) group by file_name) as named using (file_name)
