# The click paper's Table 2: both models on hashed features, on a fifth of the rows and on all.
extends: clicks_literal

models:
  gbt_lr_numeric: null
  fh_dnn: null
  gbt_lr:
    features: {categories: [hashed], hash_names: false, buckets: 256}

combine: average

vary:
  only: [fh_lr, gbt_lr]
  sample: [0.2, 1]
