"""The executor for a Dask cluster. Workers share no file with the caller, and write no store."""
