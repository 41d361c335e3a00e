-- What each neighbor passes to a row.
-- One row per link.
select edges.relation, edges.source as position, state.class, {passed}
from {edges} as edges
join {state} as state on state.position = edges.target
