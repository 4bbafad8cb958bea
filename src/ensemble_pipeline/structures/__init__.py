"""Training structures: the language, the chunks that it describes, and their scoring."""
