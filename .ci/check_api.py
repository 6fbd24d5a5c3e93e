"""Follow the recipes of openapi/README.md against a real server, then run schemathesis on it.

python .ci/check_api.py NEW_DIRECTORY      # with the programs of tools.txt, and npm, on PATH
"""

import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests"))
from support.footage import write_video  # noqa: E402
from support.server import Server  # noqa: E402

# Each client's build command, and the command that runs its example.
RECIPES = {
    "python": (
        "openapi-python-client generate --path ../openapi.json --config config.yaml"
        " --meta none --output-path cliptrace_client --fail-on-warning",
        ["python", "example.py"],
    ),
    "typescript": ("npm install --no-audit && npm run build", ["node", "dist/example.js"]),
}


def main(work_directory):
    """Build and run each client in `work_directory`, and then run schemathesis."""
    shutil.copytree(ROOT / "openapi", work_directory)
    with Server(work_directory / "data") as server:
        key = server.settings["admin_key"]
        environment = server.environment | {"CLIPTRACE_URL": server.url, "CLIPTRACE_KEY": key}
        for seed, (language, (build_command, example_command)) in enumerate(RECIPES.items()):
            reference = write_video(work_directory / f"{language}.mp4", seed, 12)
            query = write_video(work_directory / "query.mp4", seed, 5, start_s=4)
            subprocess.run(build_command, shell=True, cwd=work_directory / language, check=True)
            output = subprocess.check_output(
                [*example_command, reference, query],
                cwd=work_directory / language,
                env=environment,
                text=True,
            )
            print(f"{language} client: {output}", flush=True)
            name, _, start_s, _ = output.split()
            assert name == reference.name
            assert abs(float(start_s) - 4) < 0.5
        schemathesis = ["schemathesis", "--config-file", ROOT / ".ci/schemathesis.toml", "run"]
        subprocess.run(
            [*schemathesis, "openapi.json", "--url", server.url],
            cwd=work_directory,
            env=environment,
            check=True,
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
