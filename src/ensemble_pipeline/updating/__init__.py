"""Update a model on new rows, without the old ones."""
