-- The schemas of the current database, and their tables and views.
-- One row per schema, without a name, and one per table or view. Only a view has a definition.
select schema_name, null as name, null as definition from duckdb_schemas() where database_name = current_database()
union all
select schema_name, table_name, null from duckdb_tables() where database_name = current_database()
union all
select schema_name, view_name, sql from duckdb_views() where database_name = current_database() and not internal
