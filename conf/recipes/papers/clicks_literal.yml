# The click paper's Table 1 and Figure 2, and the network that it proposes.
extends: clicks

models:
  fh_lr:
    features: {numbers: [plain], hash_names: false, pairs: [], buckets: 1048576}
  gbt_lr:
    features: {categories: [onehot]}
  fh_dnn:
    learner: network
    features: {categories: [hashed], hash_names: false}
