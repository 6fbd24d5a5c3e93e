"""Prepares a collection to answer its first search at full speed."""

from cliptrace.execution.engine import Engine
from cliptrace.operations.maintenance.scheduler import MaintenanceScheduler
from cliptrace.storage.collection_store import Storage


def warm_up_collection(storage: Storage, engine: Engine, maintenance: MaintenanceScheduler) -> None:
    """Load the kernels and the current snapshot in every worker, and then request maintenance."""
    with storage.open_snapshot() as snapshot:
        engine.warm_up_workers(snapshot)
    maintenance.request_pass()
