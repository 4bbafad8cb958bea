# Name your data in conf/local/catalog.yml, as files or as any pandas or Spark dataset, or with
# --params train=FILE,test=FILE,score=FILE, or make a table in a node of your own.
# If there is no training table, a simulated sample stands in.
# `${run:NAME}` is a parameter, with any path made absolute: see catalog/entries.py.

_files: &files
  type: ensemble_pipeline.project.datasets.FilesDataset
  metadata: {kedro-viz: {layer: inputs}}
train_table: {<<: *files, files: "${run:train}"}
validation_table: {<<: *files, files: "${run:validation}"}
test_table: {<<: *files, files: "${run:test}"}
scoring_table: {<<: *files, files: "${run:score}"}

parent_model:
  type: ensemble_pipeline.catalog.given.GivenModelDataset
  source: ${run:model}
  folder: ${run:folder}
  metadata: {kedro-viz: {layer: inputs}}

engine:
  type: ensemble_pipeline.catalog.work.EngineDataset
  folder: ${run:private}
  shared: ${run:shared}
  master: ${run:master}
  time_limit: ${run:time_limit}
  started: ${run:started}
  metadata: {kedro-viz: {layer: inputs}}

# What people read. `${run:private}` is the folder `.ensemble-work`, where only the product writes.

feature_table:
  type: pandas.ParquetDataset
  filepath: ${run:private}/04_feature/feature_table.parquet
  metadata: {kedro-viz: {layer: features, preview_args: {nrows: 20}}}

selected_features:
  type: pandas.ParquetDataset
  filepath: ${run:private}/05_model_input/selected_features.parquet
  metadata: {kedro-viz: {layer: models, preview_args: {nrows: 50}}}

leaderboard:
  type: ensemble_pipeline.catalog.published.DraftedTableDataset
  filepath: ${run:out}/leaderboard.csv
  dataset:
    type: pandas.CSVDataset
    load_args: {dtype: {model: str}, keep_default_na: false, na_values: [""]}
    save_args: {lineterminator: "\n"}
  metadata: &models {kedro-viz: {layer: models}}

out_of_fold:
  type: ensemble_pipeline.catalog.published.DraftedTableDataset
  filepath: ${run:out}/out_of_fold.parquet
  dataset: {type: pandas.ParquetDataset, save_args: {use_dictionary: false}}
  metadata: *models

trained_recipe:
  type: ensemble_pipeline.catalog.published.DraftedDataset
  filepath: ${run:out}/recipe.yml
  dataset: &text
    type: text.TextDataset
    fs_args: {open_args_load: {mode: r, encoding: utf-8}, open_args_save: {mode: w, encoding: utf-8}}
  metadata: *models

report:
  type: ensemble_pipeline.catalog.published.DraftedDataset
  filepath: ${run:out}/report.html
  dataset: *text
  metadata: *models

sweep_table:
  type: ensemble_pipeline.catalog.published.DraftedTableDataset
  filepath: ${run:out}/sweep.csv
  dataset:
    type: pandas.CSVDataset
    load_args: {keep_default_na: false, na_values: [""]}
    save_args: {lineterminator: "\n"}
  metadata: *models

sweep_plot:
  type: ensemble_pipeline.catalog.published.DraftedDataset
  filepath: ${run:out}/sweep.svg
  dataset: *text
  metadata: *models

model:
  type: ensemble_pipeline.catalog.published.ModelDataset
  filepath: ${run:out}/model
  metadata: *models

output_folder:
  type: ensemble_pipeline.catalog.published.OutputFolderDataset
  filepath: ${run:out}
  metadata: *models

results: {type: MemoryDataset, copy_mode: assign, metadata: *models}

predictions:
  type: ensemble_pipeline.catalog.published.PredictionsDataset
  filepath: ${run:predictions}
  metadata: {kedro-viz: {layer: predictions}}

# What the nodes hand to one another.

_prepared: &prepared
  type: ensemble_pipeline.catalog.work.StoredDataset
  folder: ${run:private}
  metadata: {kedro-viz: {layer: features}}
read_parts: {<<: *prepared, file: 02_intermediate/read_parts.zip}
schema: {<<: *prepared, file: 02_intermediate/schema.zip}
column_notes: {<<: *prepared, file: 02_intermediate/column_notes.zip}
train_parts: {<<: *prepared, file: 02_intermediate/train_parts.zip}
table_summary: {<<: *prepared, file: 02_intermediate/table_summary.zip}
validation_parts: {<<: *prepared, file: 02_intermediate/validation_parts.zip}
test_parts: {<<: *prepared, file: 02_intermediate/test_parts.zip}

sample: {<<: *prepared, file: 04_feature/sample.zip}
card_counts: {<<: *prepared, file: 04_feature/card_counts.zip}
differences: {<<: *prepared, file: 04_feature/differences.zip}
text_tokens: {<<: *prepared, file: 04_feature/text_tokens.zip}
expressions: {<<: *prepared, file: 04_feature/expressions.zip}
"derived_by_{transform}": {<<: *prepared, file: "04_feature/derived_by_{transform}.zip"}
feature_set: {<<: *prepared, file: 04_feature/feature_set.zip}
labelled_parts: {<<: *prepared, file: 04_feature/labelled_parts.zip}
leaks: {<<: *prepared, file: 04_feature/leaks.zip}
split: {<<: *prepared, file: 04_feature/split.zip}
rankings: {<<: *prepared, file: 04_feature/rankings.zip}

_learned: &learned
  type: ensemble_pipeline.catalog.work.StoredDataset
  folder: ${run:private}
  metadata: {kedro-viz: {layer: models}}
recipe: {<<: *learned, file: 06_models/recipe.zip}
search_trials: {<<: *learned, file: 06_models/search_trials.zip}
subsets: {<<: *learned, file: 06_models/subsets.zip}
arithmetic: {<<: *learned, file: 06_models/arithmetic.zip}
combinations: {<<: *learned, file: 06_models/combinations.zip}
text_scores: {<<: *learned, file: 06_models/text_scores.zip}
encodings: {<<: *learned, file: 06_models/encodings.zip}
plan: {<<: *learned, file: 06_models/plan.zip}
"fits_by_{learner}": {<<: *learned, file: "06_models/fits_by_{learner}.zip"}
fits: {<<: *learned, file: 06_models/fits.zip}

held_out_logits: {<<: *learned, file: 06_models/held_out_logits.zip}
stacking_weights: {<<: *learned, file: 06_models/stacking_weights.zip}
assembled: {<<: *learned, file: 06_models/assembled.zip}
ensemble: {<<: *learned, file: 06_models/ensemble.zip}

test_scores: {<<: *learned, file: 07_model_output/test_scores.zip}
importance: {<<: *learned, file: 07_model_output/importance.zip}
effects: {<<: *learned, file: 07_model_output/effects.zip}
figures: {<<: *learned, file: 07_model_output/figures.zip}

# Those of a sweep.

shared_folds: {<<: *prepared, file: sweep/shared_folds.zip}
sweep_figures: {<<: *learned, file: sweep/sweep_figures.zip}
best_train_parts: {<<: *learned, file: sweep/best_train_parts.zip}
best_table_summary: {<<: *learned, file: sweep/best_table_summary.zip}
best_recipe: {<<: *learned, file: sweep/best_recipe.zip}
best_held_out_logits: {<<: *learned, file: sweep/best_held_out_logits.zip}
best_stacking_weights: {<<: *learned, file: sweep/best_stacking_weights.zip}
best_ensemble: {<<: *learned, file: sweep/best_ensemble.zip}
best_test_scores: {<<: *learned, file: sweep/best_test_scores.zip}
best_importance: {<<: *learned, file: sweep/best_importance.zip}
best_effects: {<<: *learned, file: sweep/best_effects.zip}
best_figures: {<<: *learned, file: sweep/best_figures.zip}

# And those of an update.

parent: {<<: *prepared, file: update/parent.zip}
parent_recipe: {<<: *prepared, file: update/parent_recipe.zip}
new_parts: {<<: *prepared, file: update/new_parts.zip}
new_summary: {<<: *prepared, file: update/new_summary.zip}
new_rows: {<<: *prepared, file: update/new_rows.zip}
new_split: {<<: *prepared, file: update/new_split.zip}
new_counts: {<<: *learned, file: update/new_counts.zip}
new_fits: {<<: *learned, file: update/new_fits.zip}
new_held_out_logits: {<<: *learned, file: update/new_held_out_logits.zip}
new_stacking_weights: {<<: *learned, file: update/new_stacking_weights.zip}
new_ensemble: {<<: *learned, file: update/new_ensemble.zip}
new_test_scores: {<<: *learned, file: update/new_test_scores.zip}
new_importance: {<<: *learned, file: update/new_importance.zip}
new_effects: {<<: *learned, file: update/new_effects.zip}
new_figures: {<<: *learned, file: update/new_figures.zip}
