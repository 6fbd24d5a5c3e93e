from types import SimpleNamespace

from cliptrace import Control
from cliptrace.execution.executor import Task
from cliptrace.execution.local.executor import LocalExecutor
from support import executor_tasks


def test_each_message_calls_its_handler_method_and_gets_the_reply():
    warnings = []
    handler = SimpleNamespace(handle_decode_warning=warnings.append, read_block=lambda: b"block")
    task = Task(
        executor_tasks.send_stream_messages,
        message_handler=lambda message: message.call_handler(handler),
    )
    with LocalExecutor(1, preload=()) as executor:
        assert executor.run_task(task, Control()) == (None, b"block")
    assert warnings == ["A warning."]
