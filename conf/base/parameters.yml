# The options of `ensemble`; docs/usage.md and docs/daily.md explain each.
# Set your own in conf/local/parameters.yml, or with --params. Any key of the recipe can be set
# there too, such as `models.trees.settings.depth: 4`.

train: null # Files, folders, globs or URLs. Without any, the recipe's simulated sample.
validation: null # Files, or the recipe's group with the files in `data`.
test: null
score: null

recipe: auto # A name from conf/recipes, or the path of a YAML file.
only: []
sample: null
vary: null # For the pipeline sweep: a map such as {models.trees.settings.depth: [4, 6]}.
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

derive: null # A map such as {ratio: debt / income}.
monotone: null # A map such as {age: up}.
threshold: null # One of these four sets a decision rule.
top: null
recall: null
cost: null # In quotes: "1:5".

encoding: utf-8
decimal: null
dates: null
sheet: null

work: data
out: data/08_reporting
predictions: data/07_model_output/predictions.csv
keep: []
explain: false

# For the pipelines update, predict, evaluate, compare, promote and rollback.
model: null # An output folder or an MLflow URI. Without one, all but update take `out`.
against: null
half_life: null
by: null
json_file: null
fail_on_drift: false
alias: null
if_better: []
reason: null
