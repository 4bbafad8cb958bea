# The sub-models that `portfolio` chooses among. Each is tried once on each table.
adapt: true

models:
  trees:
    learner: xgboost
    features: {codes: true, pairs: auto}
    settings: {depth: 5, column_share: 0.4}
  arithmetic_trees:
    learner: xgboost
    features: {arithmetic: true, codes: true}
    settings: {depth: 4, column_share: 0.3}
  combination_trees:
    learner: xgboost
    features: {combinations: true, codes: true, categories: [target]}
    settings: {depth: 5, column_share: 0.25, min_child_weight: 5}
  deep_trees:
    learner: xgboost
    features: {categories: [onehot]}
    settings: {depth: 10, column_share: 0.4, min_child_weight: 0.3, penalty: 2, row_share: 0.9}
  smooth_trees:
    learner: xgboost
    settings: {depth: 8, column_share: 0.5, min_child_weight: 8}
  extra_trees:
    learner: extra_trees
  network:
    learner: network
    features: {codes: true, pairs: auto}
    settings: {rate: 0.004, decay: 0.4}
  deep_network:
    learner: network
    settings: {hidden: [128, 128, 128], rate: 0.005}
  wide_network:
    learner: network
    features: {categories: [onehot]}
    settings: {hidden: [256, 256], activation: relu, dropout: 0.25, decay: 1.5, rate: 0.003}
  plain_network:
    learner: network
    features: {codes: true}
    settings: {knots: 0, decay: 0.3}
  logistic:
    learner: logistic
    features: {numbers: [plain, binned], bins: 16, codes: true, pairs: auto}
  target_logistic:
    learner: logistic
    features: {categories: [target], codes: true, pairs: auto, text: score}
  combination_logistic:
    learner: logistic
    features: {combinations: true, codes: true, text: score}
  kernel:
    learner: kernel
