# The click paper's advice to add conjunctions of categories to FH+LR.
extends: clicks_literal

models:
  gbt_lr_numeric: null
  gbt_lr: null
  fh_dnn: null

combine: average

vary:
  models.fh_lr.features.pairs: [[], auto]
