"""A cached kernel is reused until any source file of the package changes."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import cliptrace

KERNEL_SOURCE = """
from cliptrace.constant import FACTOR
from cliptrace.core.kernel import kernel

@kernel
def scale_value(value):
    return FACTOR * value
"""
PROGRAM = """
from cliptrace.scaling_kernel import scale_value
print(scale_value(1), len(scale_value.stats.cache_hits))
"""


def test_changing_an_imported_constant_invalidates_the_kernel_cache(tmp_path):
    ignore = shutil.ignore_patterns("__pycache__", "*.npz")
    package = shutil.copytree(
        Path(cliptrace.__file__).parent, tmp_path / "cliptrace", ignore=ignore
    )
    (package / "scaling_kernel.py").write_text(KERNEL_SOURCE)
    environment = os.environ | {"PYTHONPATH": str(tmp_path), "PYTHONDONTWRITEBYTECODE": "1"}

    def run_kernel(factor):
        (package / "constant.py").write_text(f"FACTOR = {factor}")
        command = [sys.executable, "-c", PROGRAM]
        return subprocess.check_output(command, env=environment, text=True).split()

    assert [run_kernel(factor) for factor in (2, 2, 3)] == [["2", "0"], ["2", "1"], ["3", "0"]]
