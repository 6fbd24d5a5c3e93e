"""Warming up loads every kernel, so that no search waits for the compiler."""

import subprocess
import sys

PROGRAM = """
import gc, sys, numba
from pathlib import Path
from cliptrace.core.limits import Limits
from cliptrace.pipeline.search import search_query
from cliptrace.pipeline.warm_up import warm_up_kernels
from cliptrace.storage.collection_store import open_storage

def list_loaded_kernels():
    kernels = (k for k in gc.get_objects() if isinstance(k, numba.core.dispatcher.Dispatcher))
    return {(k.__name__, str(signature)) for k in kernels for signature in k.signatures}

store = open_storage(Path(sys.argv[1]), create=False, database_url=None)
with store.open_snapshot() as snapshot:
    warm_up_kernels(snapshot)
    before = list_loaded_kernels()
    result = search_query(Path(sys.argv[2]), snapshot, limits=Limits())
rare = {"build_normal_equations", "find_best_shift", "find_best_path"}
print(result.matches[0].score > 0.5, rare - set(dict(before)))
print(list_loaded_kernels() - before)
"""


def test_a_search_after_warming_up_needs_no_further_kernel(indexed_directory, excerpt):
    output = subprocess.check_output(
        [sys.executable, "-c", PROGRAM, indexed_directory, excerpt], text=True
    )
    assert output.splitlines() == ["True set()", "set()"]
