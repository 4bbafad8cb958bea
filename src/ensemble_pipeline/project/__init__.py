"""The glue to Kedro: the session, its hooks, the datasets and the output folder."""
