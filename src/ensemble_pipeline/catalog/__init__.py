"""The datasets, the output folder, and the catalog that knows which datasets are current."""
