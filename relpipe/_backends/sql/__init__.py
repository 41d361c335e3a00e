"""The backend that runs methods as rounds of join and GROUP BY, so that neither all rows nor all links are fetched.

Methods are fitted on a sample, into the same objects as in memory, so a model works with either backend.
"""
