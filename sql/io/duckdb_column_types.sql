-- The types of the columns of a table or view of the current database. A temporary one of that name comes last.
-- One row per column.
select column_name, data_type
from duckdb_columns()
where database_name in (current_database(), 'temp') and schema_name = {schema} and table_name = {table}
order by database_name = 'temp'
