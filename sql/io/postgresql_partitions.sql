-- The partitions of PostgreSQL's partitioned tables.
-- One row per partition.
select pg_namespace.nspname, pg_class.relname
from pg_catalog.pg_class
join pg_catalog.pg_namespace on pg_namespace.oid = pg_class.relnamespace
where pg_class.relispartition
