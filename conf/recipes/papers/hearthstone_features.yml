# The basic features alone, with card counts, with differences, and with both.
extends: hearthstone_literal

# One sub-model of each kind, on all the features that a setting has.
models:
  logistic_small: null
  xgboost_small: null
  network_small: null
  logistic_middle: {features: {subset: null}}
  network_middle: {features: {subset: null}}

vary:
  transforms.differences: [null, {}]
  transforms.counts: [null, {}]
