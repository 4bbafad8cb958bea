# The options of `ensemble train` and `ensemble predict`; docs/usage.md explains each.
# Set your own in conf/local/parameters.yml, or with --params.

recipe: auto # auto, hearthstone, clicks or the path of a YAML file
only: []
metric: logloss
time_limit: null
seed: 0
master: null

label: ${sample:label,${runtime_params:recipe,auto}}
positive: null
id: null
group: null
time: null
weight: null
drop: []
categorical: []
number: []

encoding: utf-8
decimal: null
dates: null
sheet: null

work: data
out: data/08_reporting
predictions: data/07_model_output/predictions.csv
keep: []
explain: false
