-- What pandas wrote into Parquet files about their index, with the names of their columns and how many rows they have.
-- One row per file that pandas wrote.
select file_name, described.value as description, named.columns, file.num_rows
from parquet_kv_metadata({paths}) as described
join parquet_file_metadata({paths}) as file using (file_name)
join (select file_name, list(name) as columns from parquet_schema({paths}) group by file_name) as named using (file_name)
where described.key = encode('pandas')
