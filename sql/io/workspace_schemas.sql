-- The schemas, other than main, in which relpipe has made objects in a workspace.
-- One row per object.
select schema_name
from {manifest}
where schema_name <> 'main'
