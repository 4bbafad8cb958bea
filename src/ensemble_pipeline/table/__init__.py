"""Tables as Parquet parts in a work folder, addressed by row number."""
