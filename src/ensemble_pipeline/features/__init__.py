"""Features: derived from columns, summarised, selected within folds and encoded."""
