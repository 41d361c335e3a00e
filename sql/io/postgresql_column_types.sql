-- The types of a PostgreSQL table's or view's columns, as CREATE TABLE takes them.
-- One row per column.
select
    attribute.attname,
    pg_catalog.format_type(attribute.atttypid, attribute.atttypmod),
    case when attribute.attcollation <> kind.typcollation then cast(cast(attribute.attcollation as regcollation) as text) end
from pg_catalog.pg_attribute as attribute
join pg_catalog.pg_type as kind on kind.oid = attribute.atttypid
join pg_catalog.pg_class as owner on owner.oid = attribute.attrelid
join pg_catalog.pg_namespace as place on place.oid = owner.relnamespace
where place.nspname = :schema and owner.relname = :table and attribute.attnum > 0 and not attribute.attisdropped
