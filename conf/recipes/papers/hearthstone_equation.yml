# No split, against the paper's equation 1: without its shards, as its prose has it, and as printed.
extends: hearthstone_splits

vary:
  models.logistic:
    - {structure: all}
    - {structure: "shards(1, by($opponent), by($player))", pooling: false}
    - {structure: "shards(30, by($opponent), by($player))", pooling: false}
    - {structure: "shards(30, without($opponent), without($player))", pooling: false}
