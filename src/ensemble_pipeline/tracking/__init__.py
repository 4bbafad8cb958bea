"""MLflow: the run, its children, and the model in MLflow's format."""
