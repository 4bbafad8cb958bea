"""The Kedro pipelines. Nodes are thin; the work is in `stages`."""
