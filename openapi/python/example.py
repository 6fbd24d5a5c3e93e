"""Add a reference and search for a clip: python example.py REFERENCE QUERY"""

import os
import sys
import time
from pathlib import Path

from cliptrace_client import AuthenticatedClient
from cliptrace_client.api.jobs import get_job
from cliptrace_client.api.references import add_reference
from cliptrace_client.api.runs import search
from cliptrace_client.models import JobStatus, Problem, ReferenceForm, SearchForm
from cliptrace_client.types import File


def unwrap_response(response):
    """Return a successful response's body, or exit with the problem's detail."""
    if isinstance(response, Problem):
        sys.exit(response.detail)
    return response


reference, query = map(Path, sys.argv[1:])
client = AuthenticatedClient(
    base_url=os.environ.get("CLIPTRACE_URL", "http://127.0.0.1:8000"),
    token=os.environ["CLIPTRACE_KEY"],
    raise_on_unexpected_status=True,
)

with reference.open("rb") as content:
    form = ReferenceForm(file=File(content, reference.name), tags=["example"])
    job = unwrap_response(add_reference.sync(client=client, body=form))
while job.status in (JobStatus.QUEUED, JobStatus.RUNNING):
    time.sleep(0.2)
    job = unwrap_response(get_job.sync(job.id, client=client))
if job.status is not JobStatus.SUCCEEDED:
    sys.exit(job.error.detail if job.error else job.status)

with query.open("rb") as content:
    run = unwrap_response(
        search.sync(client=client, body=SearchForm(file=File(content, query.name)))
    )
for match in run.matches:
    print(f"{match.reference.name} from {match.reference_start:.1f} s")
if not run.matches:
    print("no match")
