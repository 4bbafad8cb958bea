# One logistic regression on all rows against the mean of many, each on a shard of so many rows.
extends: hearthstone_splits

vary:
  models.logistic.structure:
    - all
    - shards(rows=30000)
    - shards(rows=10000)
    - shards(rows=3000)
    - shards(rows=1000)
