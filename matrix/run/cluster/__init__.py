"""Run jobs on a Dask cluster. Workers share no files with the caller, and write to no store."""
