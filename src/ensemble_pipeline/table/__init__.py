"""Tables as Arrow parts in a work folder, addressed by row number."""
