# The six sub-models of Vu, Ruta and Cen's ensemble for game states.
roles:
  id: gamestate_id
  group: game_id
  segments: {player: player.hero_card_id, opponent: opponent.hero_card_id}
  categorical: [$player, $opponent]

transforms:
  counts: {}
  differences: {}

# The paper keeps K = 50 and K = 100 of its 161 features.
subsets:
  small: {method: union, share: 0.3106}
  middle: {method: union, share: 0.6211}

models:
  logistic_small:
    learner: logistic
    structure: by($player)
    features: {subset: small}
  logistic_middle:
    learner: logistic
    structure: by($opponent)
    features: {subset: middle}
  xgboost_small:
    learner: xgboost
    features: {subset: small}
    settings: {depth: 4, rate: 0.08, min_child_weight: 20}
  xgboost_all:
    learner: xgboost
    settings: {depth: 4, rate: 0.08, min_child_weight: 20}
  network_small:
    learner: network
    features: {subset: small}
    settings: {hidden: [20], activation: relu, knots: 0}
  network_middle:
    learner: network
    features: {subset: middle}
    settings: {hidden: [60, 20], activation: relu, knots: 0}

combine: stack
