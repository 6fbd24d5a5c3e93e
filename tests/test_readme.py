"""The README's examples run as they are written."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

README = (Path(__file__).parents[1] / "README.md").read_text()


def find_code_block(language, substring):
    """Return the README's only code block in `language` that contains `substring`."""
    (block,) = (
        each for each in re.findall(rf"```{language}\n(.*?)```", README, re.S) if substring in each
    )
    return block


def test_the_shell_and_python_examples_run(reference_directory, excerpt, tmp_path):
    (tmp_path / "videos").mkdir()
    shutil.copy(reference_directory / "film1.mp4", tmp_path / "videos/film.mp4")
    shutil.copy(excerpt, tmp_path / "clip.mp4")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"HOME": str(tmp_path), "PATH": path}

    def run_command(*command):
        process = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert process.returncode == 0, process.stderr
        return process.stdout

    assert re.search(
        r"clip\.mp4 .* film\.mp4",
        run_command("sh", "-ec", find_code_block("sh", "cliptrace index")),
    )
    assert "film.mp4" in (tmp_path / "evidence.html").read_text()
    name, start_s, score = run_command(
        sys.executable, "-c", find_code_block("python", "Collection")
    ).split()
    assert (name, round(float(start_s)), float(score) > 0.99) == ("film.mp4", 4, True)


def test_the_example_response_has_only_fields_of_the_api():
    response = json.loads(find_code_block("console", "curl").split("\n", 1)[1])
    spec = json.loads((Path(__file__).parents[1] / "openapi/openapi.json").read_text())
    schemas = spec["components"]["schemas"]
    assert set(response) <= set(schemas["Run"]["properties"])
    assert set(response["matches"][0]) <= set(schemas["RunMatch"]["properties"])
