# The default portfolio, in order of value. `adapt` sizes it to the table and to the time limit.
adapt: true
combine: best

subsets:
  strong: {method: union, share: 0.5}

models:
  trees:
    learner: xgboost
    features: {codes: true, pairs: auto}
    settings: {depth: 5, column_share: 0.4}
  network:
    learner: network
    features: {codes: true, pairs: auto}
    settings: {rate: 0.004, decay: 0.4}
  logistic:
    learner: logistic
    features: {numbers: [plain, binned], bins: 16, codes: true, pairs: auto}
  deep_network:
    learner: network
    settings: {hidden: [128, 128, 128], rate: 0.005}
  deep_trees:
    learner: xgboost
    settings: {depth: 8, column_share: 0.5, min_child_weight: 8}
  target_logistic:
    learner: logistic
    features: {categories: [target], codes: true, pairs: auto}
  plain_network:
    learner: network
    features: {codes: true}
    settings: {knots: 0, decay: 0.3}
  subset_network:
    learner: network
    spare: true
    features: {subset: strong, codes: true, pairs: auto}
    settings: {rate: 0.006, decay: 0.3}
  wide_network:
    learner: network
    spare: true
    features: {codes: true, pairs: auto}
    settings: {hidden: [256, 256, 128], knots: 32, dropout: 0.15, decay: 0.2}
