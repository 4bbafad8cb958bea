# The default portfolio, in the order of value that `make bench ARGS=portfolio` finds.
# `adapt` sizes it to the table and to the time limit.
adapt: true
combine: best

subsets:
  strong: {method: union, share: 0.5}

models:
  arithmetic_trees:
    learner: xgboost
    features: {arithmetic: true, codes: true}
    settings: {depth: 4, column_share: 0.3}
  network:
    learner: network
    features: {codes: true, pairs: auto}
    settings: {rate: 0.004, decay: 0.4}
  combination_trees:
    learner: xgboost
    features: {combinations: true, codes: true, categories: [target]}
    settings: {depth: 5, column_share: 0.25, min_child_weight: 5}
  deep_network:
    learner: network
    settings: {hidden: [128, 128, 128], rate: 0.005}
  extra_trees:
    learner: extra_trees
  target_logistic:
    learner: logistic
    features: {categories: [target], codes: true, pairs: auto, text: score}
  deep_trees:
    learner: xgboost
    features: {categories: [onehot]}
    settings: {depth: 10, column_share: 0.4, min_child_weight: 0.3, penalty: 2, row_share: 0.9}
  trees:
    learner: xgboost
    features: {codes: true, pairs: auto}
    settings: {depth: 5, column_share: 0.4}
  # Further down the ranking, but quick, and the only one that takes a text's own tokens.
  logistic:
    learner: logistic
    features: {numbers: [plain, binned], bins: 16, codes: true, pairs: auto}
  combination_logistic:
    learner: logistic
    spare: true
    features: {combinations: true, codes: true, text: score}
  wide_network:
    learner: network
    spare: true
    features: {categories: [onehot]}
    settings: {hidden: [256, 256], activation: relu, dropout: 0.25, decay: 1.5, rate: 0.003}
  smooth_trees:
    learner: xgboost
    spare: true
    settings: {depth: 8, column_share: 0.5, min_child_weight: 8}
  plain_network:
    learner: network
    spare: true
    features: {codes: true}
    settings: {knots: 0, decay: 0.3}
  subset_network:
    learner: network
    spare: true
    features: {subset: strong, codes: true, pairs: auto}
    settings: {rate: 0.006, decay: 0.3}
