"""The learners for a rare class: boosted trees of two sizes, which take smaller steps than those of `boosted`.

Neither is stopped early, since the rare rows that could be spared for that are too few to say when. Their settings come
from tables in which 1% to 10% of the rows had the class to find.
"""
