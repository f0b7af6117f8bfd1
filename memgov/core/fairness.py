"""Shares a web process among tenants, so that none can take all of its threads or connections.

A request runs in one of a few slots, each with a database connection. One that has to wait holds
only an idle thread, of which there are many.
"""

import threading
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import ExitStack
from contextvars import ContextVar
from dataclasses import dataclass, field
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from django.conf import settings
from django.db import DEFAULT_DB_ALIAS, connections
from django.db.backends.base.base import BaseDatabaseWrapper

from memgov.core.errors import BusyError
from tenants.models import Tenant

MAX_WAIT_SECONDS = 30.0

Slot = BaseDatabaseWrapper


@dataclass(frozen=True)
class Lane:
    """Requests that share a limit, such as one tenant's writes."""

    name: Hashable
    limit: int


@dataclass(eq=False)
class _Waiter:
    lane: Lane
    slot: Slot | None = None
    ready: threading.Event = field(default_factory=threading.Event)


class Scheduler:
    """Hands out slots. The lane with the fewest running requests goes first, then the oldest."""

    def __init__(self, slots: Iterable[Slot], threads: int) -> None:
        # The last one is used first, so that a quiet process opens few connections.
        self._free = list(slots)
        self.size = len(self._free)
        # Requests whose tenant is not known yet.
        self.unknown = Lane(None, self.size)
        self._room = threads - self.size
        self._running = Counter[Lane]()
        self._waiting: list[_Waiter] = []
        self._lock = threading.Lock()

    def acquire(self) -> Slot:
        """Wait for a slot, for a request whose tenant is not known yet."""
        waiter = _Waiter(self.unknown)
        with self._lock:
            self._waiting.append(waiter)
            self._dispatch()
        waiter.ready.wait()
        assert waiter.slot
        return waiter.slot

    def move(self, slot: Slot, lane: Lane) -> Slot | None:
        """Move a request into a lane, and return its slot. If the lane is full, wait without one.

        Raises BusyError, with the slot kept, if the lane has more than its part of the waiting
        threads. Returns None, with the slot lost, if the wait is too long.
        """
        waiter = _Waiter(lane)
        with self._lock:
            if self._running[lane] < lane.limit:
                self._running[lane] += 1
                return slot
            # A lane may take only as many threads as it leaves, so some are always left.
            if sum(each.lane == lane for each in self._waiting) >= self._room - len(self._waiting):
                raise _too_many()
            self._waiting.append(waiter)
            self._free.append(slot)
            self._dispatch()
        waiter.ready.wait(MAX_WAIT_SECONDS)
        with self._lock:
            if waiter.slot is None:
                self._waiting.remove(waiter)
        return waiter.slot

    def release(self, slot: Slot, lane: Lane) -> None:
        with self._lock:
            self._running -= Counter([lane])
            self._free.append(slot)
            self._dispatch()

    def _dispatch(self) -> None:
        while self._free:
            ready = (each for each in self._waiting if self._running[each.lane] < each.lane.limit)
            if not (waiter := min(ready, key=lambda each: self._running[each.lane], default=None)):
                return
            self._waiting.remove(waiter)
            if waiter.lane != self.unknown:
                self._running[waiter.lane] += 1
            waiter.slot = self._free.pop()
            waiter.ready.set()


def _too_many() -> BusyError:
    return BusyError("This tenant has too many requests under way. Try again shortly.")


class _Turn:
    """One request's hold on a slot. The slot's connection is this thread's meanwhile."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler, self._lane = scheduler, scheduler.unknown
        self._use(scheduler.acquire())

    def _use(self, slot: Slot) -> None:
        self._slot = connections[DEFAULT_DB_ALIAS] = slot

    def identify(self, tenant: Tenant, *, is_read: bool) -> None:
        scheduler = self._scheduler
        if self._lane != scheduler.unknown:
            return
        lane = Lane((tenant.pk, is_read), scheduler.size // (2 if is_read else 4))
        slot = scheduler.move(self._slot, lane)
        # The error page needs a connection too.
        self._use(slot or scheduler.acquire())
        if slot is None:
            raise _too_many()
        self._lane = lane

    def end(self) -> None:
        del connections[DEFAULT_DB_ALIAS]
        self._scheduler.release(self._slot, self._lane)


_turn: ContextVar[_Turn | None] = ContextVar("turn", default=None)


def wait_for_turn(tenant: Tenant, *, is_read: bool) -> None:
    """Wait until this request is within its tenant's share of the process, or raise BusyError.

    Call it outside any transaction, because the request may go on with another connection.
    """
    if turn := _turn.get():
        turn.identify(tenant, is_read=is_read)


@dataclass(frozen=True)
class _Body:
    """A response's body. A streamed one needs its slot until the server closes it."""

    chunks: Iterable[bytes]
    close: Callable[[], None]

    def __iter__(self) -> Iterator[bytes]:
        return iter(self.chunks)


def _new_slot() -> Slot:
    slot = connections.create_connection(DEFAULT_DB_ALIAS)
    slot.inc_thread_sharing()
    return slot


def shared_fairly(application: WSGIApplication) -> WSGIApplication:
    """Run each of the application's requests in a slot."""
    slots = [_new_slot() for _ in range(settings.MEMGOV_WEB_THREADS)]
    scheduler = Scheduler(slots, settings.MAX_OPEN_REQUESTS)

    def serve(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        with ExitStack() as cleanup:
            cleanup.callback((turn := _Turn(scheduler)).end)
            cleanup.callback(_turn.reset, _turn.set(turn))
            chunks = application(environ, start_response)
            if close := getattr(chunks, "close", None):
                cleanup.callback(close)
            return _Body(chunks, cleanup.pop_all().close)

    return serve
