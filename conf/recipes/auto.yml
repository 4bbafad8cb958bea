# The default portfolio, in order of value. `adapt` sizes it to the table and to the time limit.
adapt: true
combine: best

subsets:
  strong: {method: union, share: 0.4}

models:
  trees:
    learner: xgboost
    features: {codes: true, pairs: auto}
    settings: {depth: 5, column_share: 0.4}
  logistic:
    learner: logistic
    features: {numbers: [plain, binned], categories: [hashed, target], codes: true, pairs: auto}
  network:
    learner: network
    features: {codes: true, pairs: auto}
  deep_trees:
    learner: xgboost
    settings: {depth: 8, column_share: 0.5}
  sparse_logistic:
    learner: logistic
    features: {codes: true, pairs: auto}
  wide_network:
    learner: network
    spare: true
    settings: {hidden: [256, 256, 128], dropout: 0.15, rate: 0.002}
  subset_network:
    learner: network
    spare: true
    features: {subset: strong}
