"""The Kedro pipelines: in each folder, `nodes.py` has the steps and `pipeline.py` wires them."""
