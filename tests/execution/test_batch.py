import pytest

from cliptrace import Control
from cliptrace.execution.batch import Batch


@pytest.mark.parametrize(
    ("sizes", "expected_threads"),
    [([50], [4]), ([90, 4, 3, 3], [4, 2, 2, 4]), ([10] * 6, [1, 1, 1, 1, 2, 4]), ([0], [1])],
)
def test_a_file_gets_more_threads_only_if_cores_would_be_idle(sizes, expected_threads):
    fractions, outcomes = [], {}
    with Batch(4, sum(sizes), Control(progress=fractions.append)) as batch:
        for index, size in enumerate(sizes):
            batch.submit_item(index, size, lambda threads, _control: threads)
        while batch.is_busy:
            outcomes.update(batch.collect_outcomes(block=True))
    assert [outcomes[index] for index in range(len(sizes))] == expected_threads
    assert fractions == sorted(fractions)
    assert fractions[-1] == 1
