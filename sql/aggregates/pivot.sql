-- A join of universal.sql: one path's cells as columns.
-- One row per target row that the path reaches.
left join (
    select "row", {values}
    from ({cells}) as cells
    group by "row"
) as {alias} on {alias}."row" = {id}
