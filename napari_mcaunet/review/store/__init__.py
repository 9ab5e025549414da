"""The project store: a folder with one SQLite file, models, jobs and a cache."""
