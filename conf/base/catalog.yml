# Name your data in conf/local/catalog.yml, as files or as any pandas or Spark dataset,
# or with --params train=FILE,test=FILE,score=FILE. The default is a simulated sample.

train_table:
  type: ensemble_pipeline.project.datasets.FilesDataset
  files: ${runtime_params:train,${sample:train,${runtime_params:recipe,auto}}}
  metadata: {kedro-viz: {layer: files}}

validation_table:
  type: ensemble_pipeline.project.datasets.FilesDataset
  files: ${runtime_params:validation,null}
  metadata: {kedro-viz: {layer: files}}

test_table:
  type: ensemble_pipeline.project.datasets.FilesDataset
  files: ${runtime_params:test,${sample:test,${runtime_params:recipe,auto}}}
  metadata: {kedro-viz: {layer: files}}

scoring_table:
  type: ensemble_pipeline.project.datasets.FilesDataset
  files: ${runtime_params:score,${sample:test,${runtime_params:recipe,auto}}}
  metadata: {kedro-viz: {layer: files}}

# Every `file` below hangs from `.ensemble-work` in the folder that the parameter `work` names.

_ingestion: &ingestion
  type: ensemble_pipeline.project.datasets.StageDataset
  stage: ingestion
  metadata: {kedro-viz: {layer: tables}}
train_parts: {<<: *ingestion, file: "02_intermediate/train_parts.zip"}
schema: {<<: *ingestion, file: "02_intermediate/schema.zip"}
validation_parts: {<<: *ingestion, file: "02_intermediate/validation_parts.zip"}
test_parts: {<<: *ingestion, file: "02_intermediate/test_parts.zip"}

_features: &features
  type: ensemble_pipeline.project.datasets.StageDataset
  stage: features
  metadata: {kedro-viz: {layer: features}}
feature_space: {<<: *features, file: "04_feature/feature_space.zip"}
folds: {<<: *features, file: "04_feature/folds.zip"}
recipe: {<<: *features, file: "04_feature/recipe.zip"}
fold_features: {<<: *features, file: "04_feature/fold_features.zip"}

_training: &training
  type: ensemble_pipeline.project.datasets.StageDataset
  stage: training
  metadata: {kedro-viz: {layer: sub-models}}
plan: {<<: *training, file: "06_models/plan.zip"}
"fits_up_to_{learner}": {<<: *training, file: "06_models/fits_up_to_{learner}.zip"}
fits: {<<: *training, file: "06_models/fits.zip"}

_ensembling: &ensembling
  type: ensemble_pipeline.project.datasets.StageDataset
  stage: ensembling
  metadata: {kedro-viz: {layer: ensemble}}
out_of_fold: {<<: *ensembling, file: "06_models/out_of_fold.zip"}
combination: {<<: *ensembling, file: "06_models/combination.zip"}
ensemble: {<<: *ensembling, file: "06_models/ensemble.zip"}

_evaluation: &evaluation
  type: ensemble_pipeline.project.datasets.StageDataset
  stage: evaluation
  metadata: {kedro-viz: {layer: results}}
test_scores: {<<: *evaluation, file: "07_model_output/test_scores.zip"}
importance: {<<: *evaluation, file: "07_model_output/importance.zip"}
leaderboard: {<<: *evaluation, file: "07_model_output/leaderboard.zip"}

model:
  type: ensemble_pipeline.project.datasets.ModelDataset
  metadata: {kedro-viz: {layer: results}}

predictions:
  type: ensemble_pipeline.project.datasets.PredictionsDataset
  metadata: {kedro-viz: {layer: results}}
