"""The macOS code paths, with the macOS-only system calls mocked."""

import errno
import fcntl
import os
import platform
import sys

import pytest

from cliptrace.storage import files, host_lock
from cliptrace.storage.data_directory import DataDirectory

F_FULLFSYNC = 51


@pytest.fixture
def flush_recorder(monkeypatch):
    """Return a function that mocks `fcntl` and `fsync` and returns their call list."""

    def record_flushes(error_number):
        calls = []

        def mock_fcntl(_descriptor, command):
            calls.append(command)
            if error_number:
                raise OSError(error_number, os.strerror(error_number))

        monkeypatch.setattr(fcntl, "F_FULLFSYNC", F_FULLFSYNC, raising=False)
        monkeypatch.setattr(fcntl, "fcntl", mock_fcntl)
        monkeypatch.setattr(os, "fsync", lambda _descriptor: calls.append("fsync"))
        return calls

    return record_flushes


@pytest.mark.parametrize(
    ("error_number", "expected"), [(None, [F_FULLFSYNC]), (errno.ENOTSUP, [F_FULLFSYNC, "fsync"])]
)
def test_sync_uses_fullfsync_and_falls_back_to_fsync(
    flush_recorder, tmp_path, error_number, expected
):
    calls = flush_recorder(error_number)
    files.sync_path(tmp_path)
    assert calls == expected


def test_flush_error_is_raised(flush_recorder, tmp_path):
    flush_recorder(errno.EIO)
    with pytest.raises(OSError, match="Input/output"):
        files.sync_path(tmp_path)


def test_host_lock_is_independent_of_the_host_name(tmp_path, monkeypatch):
    (directory := DataDirectory(tmp_path)).create_layout()
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(host_lock, "_BOOT_ID", tmp_path / "absent")
    monkeypatch.setattr(host_lock, "_MACOS_BOOT_ID_COMMAND", ("echo", "UUID"), raising=False)
    monkeypatch.setattr(platform, "node", lambda: "home.local")
    with host_lock.acquire_host_lock(directory) as first:
        monkeypatch.setattr(platform, "node", lambda: "office.local")
        with host_lock.acquire_host_lock(directory) as second:
            assert first.name == second.name
