"""Running a model over large arrays: a batch at a time, here or on a Dask cluster."""
