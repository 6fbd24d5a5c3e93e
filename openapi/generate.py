"""Rewrite openapi.json from the application: python openapi/generate.py"""

import json
from pathlib import Path

from cliptrace_service.api.app import create_app

if __name__ == "__main__":
    text = json.dumps(create_app(None).openapi(), indent=2)
    Path(__file__).with_name("openapi.json").write_text(text + "\n")
