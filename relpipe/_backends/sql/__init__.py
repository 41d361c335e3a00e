"""Methods as rounds of join and GROUP BY, so that neither all rows nor all links leave the engine.

They are fitted on a sample, into the same objects as in memory: a model serves either way.
"""
