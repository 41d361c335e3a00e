-- The keys that a DuckDB database declares. A primary key has no referenced table.
-- One row per key.
select schema_name, table_name, constraint_column_names, referenced_table, referenced_column_names
from duckdb_constraints()
where database_name = {catalog} and constraint_type in ('PRIMARY KEY', 'FOREIGN KEY')
order by schema_name, table_name, constraint_index
