import fcntl
from contextlib import nullcontext
from functools import partial

import pytest

from cliptrace.storage import leases
from cliptrace.storage.data_directory import DataDirectory


@pytest.fixture
def directory(tmp_path):
    directory = DataDirectory(tmp_path)
    for subdirectory in (directory.leases, directory.staging):
        subdirectory.mkdir()
    return directory


@pytest.mark.parametrize(
    "hold_lease",
    [
        leases.hold_commit_lease,
        leases.hold_write_lease,
        partial(leases.hold_read_lease, generation=1),
    ],
)
def test_lease_survives_a_scan_between_creation_and_locking(directory, monkeypatch, hold_lease):
    flock, scans = fcntl.flock, []

    def scan_then_lock(*arguments):
        monkeypatch.setattr(fcntl, "flock", flock)
        scans.append(leases.scan_leases(directory))
        flock(*arguments)

    monkeypatch.setattr(fcntl, "flock", scan_then_lock)
    with hold_lease(directory):
        for aborted_lease in scans[0].aborted_commits:
            aborted_lease.unlink()
        assert len(list(directory.leases.iterdir())) == 1
    assert not list(directory.leases.iterdir())


@pytest.mark.parametrize("fails", [False, True])
def test_every_scan_reports_an_aborted_commit(directory, fails):
    with pytest.raises(OSError) if fails else nullcontext(), leases.hold_commit_lease(directory):
        assert not leases.scan_leases(directory).aborted_commits
        if fails:
            raise OSError
    assert [len(leases.scan_leases(directory).aborted_commits) for _ in range(2)] == [fails, fails]
