-- The tables, views and macros of the current DuckDB database.
-- One row per object.
select table_schema, table_name from information_schema.tables where table_catalog = current_database()
union all
select schema_name, function_name from duckdb_functions() where database_name = current_database() and not internal
