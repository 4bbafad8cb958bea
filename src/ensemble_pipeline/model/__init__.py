"""The trained ensemble: combining, scoring, explaining, saving and serving."""
