"""What runs tasks and keeps their results: Spark, Java, storage, the cache and the clock."""
