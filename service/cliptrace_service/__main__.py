"""Runs the console script as `python -m cliptrace_service`."""

from cliptrace_service.cli import main

if __name__ == "__main__":
    main()
