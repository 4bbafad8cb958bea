# The three models of Bulut and others' study of click prediction, and the one that it proposes.
transforms:
  differences: null

# Click logs are streamed, as in the paper, even where they would fit in memory.
validation:
  large_rows: 300000

models:
  fh_lr:
    learner: logistic
    features: {numbers: [binned], categories: [hashed], pairs: auto}
  gbt_lr_numeric:
    learner: leaves
    features: {columns: numbers}
    settings: {rounds: 30, depth: 7}
  gbt_lr:
    learner: leaves
    features: {categories: [target]}
    settings: {rounds: 30, depth: 7}
  fh_dnn:
    learner: wide_and_deep
    settings: {hidden: [128, 64]}

combine: stack
