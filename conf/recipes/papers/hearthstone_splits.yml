# One logistic regression against one for each hero, plain as in the paper and then pooled.
extends: hearthstone

# So that the paper's 3 million rows are fitted at once, and not streamed. Each core holds them all.
validation: {large_rows: 4000000, large_cells: 400000000}

models:
  logistic_small: null
  logistic_middle: null
  xgboost_small: null
  xgboost_all: null
  network_small: null
  network_middle: null
  logistic: {learner: logistic, settings: {penalty: 1}}

combine: average

vary:
  models.logistic:
    - {structure: all}
    - {structure: by($player), pooling: false}
    - {structure: by($opponent), pooling: false}
    - {structure: by($player), pooling: true}
