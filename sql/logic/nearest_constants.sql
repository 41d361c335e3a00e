-- The constants of an argument that are spelled most like a term. The term itself comes first, if it is one.
-- One row per constant, up to a limit.
select value
from ({domain}) as constants
group by value
order by value = {text} desc, jaro_winkler_similarity(lower(value), lower({text})) desc, value
limit {most}
