"""A PostgreSQL server for the test suite. It listens only on a private Unix socket."""

import getpass
import itertools
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest


@contextmanager
def run_postgresql_server():
    """Start a server, and yield a function that creates an empty database and returns its URL."""
    psycopg = pytest.importorskip("psycopg")
    bin_directory = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)
    if bin_directory is None:
        pytest.skip("PostgreSQL is not installed")
    user, numbers = "nobody" if getpass.getuser() == "root" else None, itertools.count()
    with tempfile.TemporaryDirectory() as directory:

        def run_program(program, *arguments):
            command = [bin_directory / program, "-D", f"{directory}/data", *arguments]
            subprocess.run(command, user=user, cwd=directory, check=True, stdout=subprocess.DEVNULL)

        def create_database(encoding="UTF8"):
            name = f"test{next(numbers)}"
            with psycopg.connect(host=directory, user="test", dbname="postgres") as admin:
                admin.autocommit = True
                admin.execute(f"CREATE DATABASE {name} ENCODING '{encoding}' TEMPLATE template0")
            return f"postgresql://test@/{name}?host={directory}"

        if user:
            shutil.chown(directory, user)
        run_program("initdb", "--no-sync", "--no-locale", "-E", "UTF8", "-U", "test", "-A", "trust")
        run_program("pg_ctl", "start", "-l", "log", "-o", f"-h '' -k {directory} -F")
        try:
            yield create_database
        finally:
            run_program("pg_ctl", "stop", "-m", "immediate")
