-- The tables whose rows show in another: partitions, and the children of inheritance.
-- One row per child and direct parent.
select child_schema.nspname, child.relname, parent_schema.nspname, parent.relname, child.relispartition
from pg_catalog.pg_inherits
join pg_catalog.pg_class as child on child.oid = pg_inherits.inhrelid
join pg_catalog.pg_namespace as child_schema on child_schema.oid = child.relnamespace
join pg_catalog.pg_class as parent on parent.oid = pg_inherits.inhparent
join pg_catalog.pg_namespace as parent_schema on parent_schema.oid = parent.relnamespace
where child.relkind in ('r', 'p', 'f')
order by 1, 2, 3, 4
