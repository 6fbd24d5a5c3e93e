"""The benchmarks and the verifier's fit import library internals, so a rename can break them."""

import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
pytestmark = pytest.mark.slow


def run_python(*arguments):
    """Run Python in the repository's root, and assert that it succeeds."""
    result = subprocess.run([sys.executable, *arguments], cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_every_benchmark_module_imports():
    modules = [f"benchmarks.{path.stem}" for path in sorted(ROOT.glob("benchmarks/*.py"))]
    run_python("-c", f"import {', '.join(modules)}")


def test_fit_verifier_help_exits_successfully():
    run_python("-m", "scripts.fit_verifier", "--help")


@pytest.mark.parametrize("script", ["accuracy.py", "speed.py"])
def test_finding_benchmark_help_exits_successfully(script):
    if script == "accuracy.py":
        pytest.importorskip("sklearn")
    run_python(f"benchmarks/finding/{script}", "--help")
