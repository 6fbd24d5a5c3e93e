"""Coordinates one retrieval pass over all shards, on the Dask worker that runs the search.

Workers call each other directly, over Dask's connections. The scheduler only supplies their
addresses. If a worker is lost, the pass restarts without it, so a result always covers every shard.
"""

import asyncio
import logging
import pickle
import secrets
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial

import numpy as np
from distributed import Worker

from cliptrace.core.errors import (
    CancelledError,
    CliptraceError,
    ClusterError,
    TimeLimitError,
    WorkerError,
)
from cliptrace.execution.cluster.compatibility import WorkerRequirements
from cliptrace.execution.cluster.remote_shards import ShardRequest
from cliptrace.execution.cluster.shard_assignment import assign_workers, compute_weight
from cliptrace.execution.cluster.shard_session import (
    SessionResult,
    StepOutput,
    downcast_counts,
    resume_session,
    start_session,
)
from cliptrace.execution.executor import TaskContext
from cliptrace.index.shards import Segments

MAX_ATTEMPTS = 4
# While a step is pending, the scheduler is asked this often whether its worker is still a member.
MEMBERSHIP_POLL_INTERVAL_S = 0.5

_Step = Callable[[TaskContext], StepOutput]
_log = logging.getLogger(__name__)


class _WorkerLostError(Exception):
    """The workers whose addresses are in `args` did not complete a step."""


async def run_on_shards(
    worker: Worker, requirements: WorkerRequirements, request: ShardRequest
) -> list[bytes]:
    """Run the request's function on every shard, and return each worker's pickled result."""
    lost_addresses: set[str] = set()
    for _ in range(MAX_ATTEMPTS):
        addresses = await _fetch_worker_addresses(worker)
        plan = _assign_segments_to_workers(
            request.shards, (addresses - lost_addresses) or addresses, worker.address
        )
        try:
            return await _ShardPass(worker, requirements).run_steps(request.pickled_function, plan)
        except _WorkerLostError as error:
            _log.warning("The shard of %s moves to another worker: %r", error, error.__cause__)
            lost_addresses.update(error.args)
    raise ClusterError(f"Not all shards could be searched: workers failed {MAX_ATTEMPTS} times.")


def _assign_segments_to_workers(
    shards: Sequence[Segments], addresses: Collection[str], own_address: str
) -> dict[str, Segments]:
    """Return the segments that each worker searches, with one replica chosen for each shard.

    The local replica is preferred. Otherwise the choice is hashed on `own_address`, which spreads
    the load of different coordinators over the replicas.
    """
    plan: dict[str, Segments] = defaultdict(tuple)
    assignment = assign_workers(len(shards), frozenset(addresses))
    for shard, replicas in zip(shards, assignment, strict=True):
        if own_address in replicas:
            plan[own_address] += shard
        else:
            plan[max(replicas, key=partial(compute_weight, own_address))] += shard
    return plan


async def _fetch_worker_addresses(worker: Worker) -> set[str]:
    try:
        return {worker.address, *await worker.scheduler.ncores()}
    except OSError as error:
        raise ClusterError(f"A worker lost its connection to the scheduler: {error}") from error


class _ShardPass:
    """One attempt at a pass: a session on each worker of a plan, all stepped in lockstep."""

    def __init__(self, worker: Worker, requirements: WorkerRequirements) -> None:
        self._worker, self._requirements = worker, requirements
        self._process_index_by_address: dict[str, int] = {}

    async def run_steps(self, pickled_function: bytes, plan: Mapping[str, Segments]) -> list[bytes]:
        """Start the sessions, sum their arrays at each all-reduce, and return their results."""
        session_id = secrets.token_hex(8)
        outputs = await self._run_round(
            {
                address: partial(start_session, session_id, pickled_function, segments)
                for address, segments in plan.items()
            }
        )
        while addends := [output for output in outputs if not isinstance(output, SessionResult)]:
            total = downcast_counts(np.sum(addends, axis=0))
            step = partial(resume_session, session_id, total)
            outputs = await self._run_round(dict.fromkeys(plan, step))
        return [output.pickled_value for output in outputs if isinstance(output, SessionResult)]

    async def _run_round(self, steps: Mapping[str, _Step]) -> list[StepOutput]:
        """Run one step on each worker, keyed by address, and return the outputs in that order."""
        calls = [asyncio.create_task(self._call_worker(*item)) for item in steps.items()]
        try:
            while (await asyncio.wait(calls, timeout=MEMBERSHIP_POLL_INTERVAL_S))[1]:
                if lost_addresses := set(steps) - await _fetch_worker_addresses(self._worker):
                    raise _WorkerLostError(*lost_addresses)
            return await asyncio.gather(*calls)
        finally:
            for call in calls:
                call.cancel()

    async def _call_worker(self, address: str, step: _Step) -> StepOutput:
        """Run `step` in the session's process on the worker at `address`, and return its output."""
        process_index = self._process_index_by_address.get(address)
        request = pickle.dumps((self._requirements, process_index, step))
        try:
            reply = await self._worker.rpc(address).cliptrace_step(request=request)
        except Exception as error:
            raise _WorkerLostError(address) from error
        outcome: tuple[int, StepOutput] | CliptraceError = pickle.loads(reply)
        if isinstance(outcome, CancelledError | TimeLimitError | WorkerError):
            raise _WorkerLostError(address) from outcome
        if isinstance(outcome, CliptraceError):
            raise outcome
        self._process_index_by_address[address], output = outcome
        return output
