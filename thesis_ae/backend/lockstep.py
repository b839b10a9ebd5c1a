"""Runs several training functions so that their calls of one program execute as one batch.

Each member is a thread used as a coroutine: only one runs at a time, so graph building needs no
further locking. A member suspends at each training call. When all are suspended, the calls that
share a program execute together. The training code is the same as for a single run.
"""

import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

_current = threading.local()


@dataclass(frozen=True)
class Call:
    """One member's pending call of a compiled program."""

    key: Hashable  # equal for the calls that can be batched
    state_size: int  # elements that the program updates
    arguments: Any
    execute_batch: Callable[[list[Any]], list[Any]]  # maps members' arguments to their results


class _Member(threading.Thread):
    def __init__(self, task: Callable[[], Any]) -> None:
        super().__init__(daemon=True)  # a suspended member must not block exit after Ctrl-C
        self._task = task
        self._resumed, self._suspended = threading.Semaphore(0), threading.Semaphore(0)
        self._reply: Future[Any] = Future()
        self.call: Call | None = None
        self.outcome: Future[Any] = Future()

    def run(self) -> None:
        _current.member = self
        self._resumed.acquire()
        _capture(self._task, self.outcome)
        self._suspended.release()

    def resume(self, reply: Future[Any]) -> None:
        """Run this member until its next call or its end."""
        self.call, self._reply = None, reply
        self._resumed.release()
        self._suspended.acquire()

    def suspend(self, call: Call) -> Any:
        self.call = call
        self._suspended.release()
        self._resumed.acquire()
        return self._reply.result()


def _capture(function: Callable[[], Any], future: Future[Any]) -> Future[Any]:
    try:
        future.set_result(function())
    except BaseException as error:  # raised again by `future.result()`
        future.set_exception(error)
    return future


def is_member() -> bool:
    """Return whether this thread is a member of `run_in_lockstep`."""
    return hasattr(_current, "member")


def submit_call(call: Call) -> Any:
    """Suspend this member until `call` has been executed, and return its result."""
    return _current.member.suspend(call)


def run_in_lockstep[T](tasks: Sequence[Callable[[], T]]) -> Iterator[tuple[int, Future[T]]]:
    """Run `tasks`, and yield each one's index and finished future as it ends."""
    members = {index: _Member(task) for index, task in enumerate(tasks)}
    for member in members.values():
        member.start()
        member.resume(Future())
    batch_sizes: dict[Hashable, int] = {}
    while members:
        groups: dict[Hashable, list[tuple[_Member, Call]]] = defaultdict(list)
        for index, member in list(members.items()):
            if member.call:
                groups[member.call.key].append((member, member.call))
            else:
                yield index, members.pop(index).outcome
        if groups:
            # Smallest first: members in pre-training catch up with those waiting to fine-tune.
            key, group = min(groups.items(), key=lambda item: item[1][0][1].state_size)
            # After a few members have ended, padding is cheaper than compiling another program.
            if not len(group) <= batch_sizes.get(key, 0) < 2 * len(group):
                batch_sizes[key] = len(group)
            _execute_group(group, batch_sizes[key])


def _execute_group(group: list[tuple[_Member, Call]], batch_size: int) -> None:
    calls = [call for _, call in group]
    calls += calls[:1] * (batch_size - len(calls))
    batch = _capture(lambda: calls[0].execute_batch([c.arguments for c in calls]), Future())
    for index, (member, _) in enumerate(group):
        member.resume(_capture(lambda index=index: batch.result()[index], Future()))  # type: ignore[misc]
