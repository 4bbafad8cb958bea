# The options of `ensemble train` and `ensemble predict`; docs/usage.md explains each.
# Set your own in conf/local/parameters.yml, or with --params. Any key of the recipe can be set
# there too, such as `models.trees.settings.depth: 4`.

train: null # Files, folders, globs or URLs. Without any, the recipe's simulated sample.
validation: null # Files, or the recipe's group with the files in `data`.
test: null
score: null

recipe: auto # auto, hearthstone, clicks or the path of a YAML file
only: []
metric: logloss
time_limit: null
seed: 0
master: null

label: null # Without one, the label of the recipe's sample.
positive: null
id: null
group: null
time: null
weight: null
drop: []
categorical: []
number: []
text: []

encoding: utf-8
decimal: null
dates: null
sheet: null

work: data
out: data/08_reporting
predictions: data/07_model_output/predictions.csv
keep: []
explain: false
