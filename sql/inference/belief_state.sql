-- What neighbors see in relaxation labeling: a belief in each class, which for a known row is 1 or 0.
-- One row per target row.
select position, 0 as class, {indicators} from {known} as known
union all
select position, 0 as class, {columns} from {beliefs}
