"""The learners. Each meets the contract in `contract.py`."""

from ensemble_pipeline.learners.extra_trees import EXTRA_TREES
from ensemble_pipeline.learners.kernel import KERNEL
from ensemble_pipeline.learners.leaves import LEAVES
from ensemble_pipeline.learners.logistic import LOGISTIC
from ensemble_pipeline.learners.network import NETWORK
from ensemble_pipeline.learners.trees import XGBOOST
from ensemble_pipeline.learners.wide import WIDE_AND_DEEP
from ensemble_pipeline.registry import Registry

# Their fit nodes run in this order. Networks can use any amount of time, so they take what is left.
LEARNERS = Registry(
    "learner", LOGISTIC, XGBOOST, LEAVES, EXTRA_TREES, KERNEL, WIDE_AND_DEEP, NETWORK
)
