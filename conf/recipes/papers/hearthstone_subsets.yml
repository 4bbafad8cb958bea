# All features against those that KBest, RFE and their union keep, at the paper's two sizes.
extends: hearthstone_literal

# One sub-model of each kind, all on the subset `small`.
models:
  logistic_middle: null
  xgboost_all: null
  network_middle: null

vary:
  subsets.small:
    - {method: union, share: 1}
    - {method: kbest, share: 0.3106}
    - {method: rfe, share: 0.3106}
    - {method: union, share: 0.3106}
    - {method: kbest, share: 0.6211}
    - {method: rfe, share: 0.6211}
    - {method: union, share: 0.6211}
