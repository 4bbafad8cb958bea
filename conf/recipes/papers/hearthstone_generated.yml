# The paper's rule: its n = 6 sub-models share subsets of k·f/n ± t of the f features.
extends: hearthstone_literal

subsets:
  rule: {k: 6, t: 0}

models:
  logistic_small: &generated {features: {subset: rule}}
  logistic_middle: *generated
  xgboost_small: *generated
  xgboost_all: *generated
  network_small: *generated
  network_middle: *generated

# The first setting has all the features.
vary:
  subsets.rule:
    - {k: 6, t: 0}
    - {k: 4, t: 6}
    - {k: 2, t: 6}
    - {k: 1, t: 1}
