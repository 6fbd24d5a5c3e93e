"""The executor for a Dask cluster. docs/scaling.md describes its behavior.

| Process | Modules |
|---|---|
| The caller | `executor`, `scheduler_connection` |
| Each Dask worker | `worker_node`, `all_reduce` |
| A Dask worker's task processes | `task_requests`, `remote_shards`, `shard_session` |
"""
