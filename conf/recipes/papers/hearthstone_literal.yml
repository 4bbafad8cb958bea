# The six sub-models as the game-state paper has them: no pooling, and heroes only as flags.
extends: hearthstone

models:
  logistic_small: {pooling: false, settings: {penalty: 1}}
  logistic_middle: {pooling: false, settings: {penalty: 1}}
  xgboost_small: {features: {categories: [onehot]}}
  xgboost_all: {features: {categories: [onehot]}}
  network_small: {features: {categories: [onehot]}}
  network_middle: {features: {categories: [onehot]}}
