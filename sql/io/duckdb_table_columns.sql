-- The columns of the tables of one DuckDB database. Those of a view are known only once it runs.
-- One row per table.
select schema_name, table_name, list(column_name order by column_index)
from duckdb_columns()
where database_name = {catalog} and table_oid in (select table_oid from duckdb_tables())
group by schema_name, table_name
