"""Worker processes, local or on a Dask cluster, and the pool that dispatches tasks to them."""
