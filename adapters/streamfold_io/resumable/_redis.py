"""The store for many workers, on Redis 6.2 or later. Every name that it makes expires.

    PREFIX:key:HASH          the id of the key's answer, which is WORKER.ANSWER.TIME
    PREFIX:answer:ID         a Redis stream of that answer's `Update`s
    PREFIX:stop:WORKER       a set of the ids that the worker has been asked to stop
    PREFIX:ticks:WORKER      a count of the worker's ticks, which falls back if Redis loses data

One task in each worker makes one round trip a tick. It writes what is new in all of the worker's
answers, reads what is new for all of its followers, and collects its requests to stop. So no read
blocks, and the number of connections does not grow with the number of pages.

Redis may restart empty or from an old snapshot. Each worker then writes its answers again.
"""

import asyncio
import contextvars
import hashlib
import os
import uuid
import weakref
from collections.abc import Sequence
from contextlib import suppress
from time import monotonic, time_ns
from typing import Any

import msgspec

try:
    from redis import RedisError
    from redis.asyncio import Redis
    from redis.client import NEVER_DECODE
except ModuleNotFoundError as error:
    error.add_note("Streams across workers needs an extra: pip install 'streamfold[redis]'")
    raise

from streamfold import MisuseError

from .._serving.clean_up import log
from ._answer import Answer
from ._following import LiveRecording
from ._recording import LOST_SECONDS, Mirror, Publisher, Status, Update

_TICK_SECONDS = 0.1
_TIMEOUT_SECONDS = 3.0
_FLUSH_SECONDS = 1.0
_RENEWAL_SECONDS = 10.0  # How often a running answer's names are given more time.
_LEASE_SECONDS = 30.0  # How much, beyond `keep`.
_MAX_UPDATES_READ = 500  # For one answer in one tick.
_MAX_STOPS_READ = 1000
_MAX_CONNECTIONS = 16  # Past its own limit, redis-py's pool raises rather than waits.

_FIELD = b"update"
_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Update).decode

Command = tuple[Any, ...]
Entry = tuple[bytes, dict[bytes, bytes]]


class _Outgoing:
    """An answer of this worker, on its way to Redis."""

    def __init__(self, answer: Answer, stream: str, pointer: str) -> None:
        self.answer = answer
        self.stream = stream
        self.pointer = pointer
        self.renewed_at = monotonic()
        self.publisher = Publisher(answer.recording, self.renewed_at)
        self.empty_entry: bytes | None = None
        """The last entry, if it was only a heartbeat. The next update deletes it."""
        self.needs_restoring = False
        """Redis has lost some or all of it."""


class _Incoming(LiveRecording):
    """An answer that pages follow through this worker. It lasts as long as they hold it."""

    def __init__(self) -> None:
        super().__init__()
        self.mirror = Mirror(self)
        self.last_entry = b"0-0"


class RedisStore:
    def __init__(self, client: Redis, prefix: str, keep: float, max_answers: int) -> None:
        if not isinstance(client, Redis):
            given = f"{type(client).__module__}.{type(client).__name__}"
            raise MisuseError(f"Streams takes a redis.asyncio.Redis, not {given}")
        self._client = client
        self._prefix = prefix
        self._keep = keep
        self._lease = _milliseconds(keep + _LEASE_SECONDS)
        self._max_answers = max_answers
        self._random_name = uuid.uuid4().hex
        self._outgoing: dict[str, _Outgoing] = {}
        self._incoming = weakref.WeakValueDictionary[str, _Incoming]()
        self._connections = asyncio.Semaphore(_MAX_CONNECTIONS)
        self._ticking: asyncio.Task[None] | None = None
        self._tick_count = 0
        self._awaiting_tick: list[asyncio.Event] = []
        self._is_failing = False

    async def claim(self, answer: Answer) -> str | None:
        id = f"{self._worker()}.{answer.id}.{time_ns()}"
        stream = self._stream(id)
        pointer = self._pointer(answer.key)
        older, _, _, _ = await self._ask(
            ("GET", pointer),
            ("SET", pointer, id, "PX", self._lease),
            ("XADD", stream, "*", _FIELD, _encode(Update())),
            ("PEXPIRE", stream, self._lease),
        )
        self._outgoing[id] = _Outgoing(answer, stream, pointer)
        self._keep_ticking()
        if older is None or _text(older) == id:  # redis-py may have sent the commands twice.
            return None
        return _text(older)

    async def current(self, key: str) -> str | None:
        [id] = await self._ask(("GET", self._pointer(key)))
        return None if id is None else _text(id)

    async def status(self, id: str) -> Status | None:
        entries, server_time = await self._ask(
            ("XREVRANGE", self._stream(id), "+", "-", "COUNT", 1), ("TIME",), atomically=False
        )
        if not entries:
            return None
        entry_id, fields = entries[0]
        update = _decode(fields[_FIELD])
        return Status(update.ending, update.is_settled, _age(entry_id, server_time))

    def open(self, id: str, status: Status) -> LiveRecording:
        stream = self._stream(id)
        incoming = self._incoming.get(stream)
        if incoming is None:
            if len(self._incoming) >= self._max_answers:
                raise ConnectionError(f"max_answers ({self._max_answers}) are being followed")
            incoming = _Incoming()
            incoming.mirror.receive_sign_of_life(monotonic() - status.age)
            self._incoming[stream] = incoming
        self._keep_ticking()
        return incoming

    async def ask_to_stop(self, id: str) -> None:
        if id in self._outgoing:
            self._outgoing[id].answer.stop()
            return
        worker, _, _ = id.partition(".")
        requests = self._stop_requests(worker)
        await self._ask(("SADD", requests, id), ("PEXPIRE", requests, _milliseconds(LOST_SECONDS)))

    async def flush(self) -> None:
        if self._outgoing and not self._is_failing:
            has_ticked = asyncio.Event()
            self._awaiting_tick.append(has_ticked)
            with suppress(TimeoutError):
                await asyncio.wait_for(has_ticked.wait(), _FLUSH_SECONDS)

    def release(self, answer: Answer) -> None:
        """The next tick finds that it has settled."""

    async def aclose(self) -> None:
        if self._ticking is not None and not self._ticking.done():
            self._ticking.cancel()
            await asyncio.wait([self._ticking])
            await self._tick()
        self._outgoing.clear()
        for incoming in list(self._incoming.values()):
            incoming.lose()
            incoming.notify()
        self._incoming.clear()

    def _keep_ticking(self) -> None:
        if self._ticking is None or self._ticking.done():
            # It serves every request, so it must not keep the context variables of this one.
            context = contextvars.Context()
            self._ticking = asyncio.create_task(self._tick_while_needed(), context=context)

    async def _tick_while_needed(self) -> None:
        self._tick_count = 0  # The counter may have expired while this worker was idle.
        while self._outgoing or self._incoming:
            await self._tick()
            await asyncio.sleep(_TICK_SECONDS)

    async def _tick(self) -> None:
        followed = dict(self._incoming)
        awaiting_tick = self._awaiting_tick
        self._awaiting_tick = []
        try:
            await self._exchange(followed)
            await self._restore_what_is_lost()
        except Exception as error:  # Whatever failed, followers must not be left waiting.
            if not self._is_failing:
                log.warning("Streams lost touch with Redis: %r", error)
            self._is_failing = True
        else:
            self._is_failing = False
        for has_ticked in awaiting_tick:
            has_ticked.set()
        now = monotonic()
        for stream, incoming in followed.items():
            incoming.mirror.check(now)
            if incoming.ending is not None:
                incoming.notify()
                self._incoming.pop(stream, None)
        for id, outgoing in list(self._outgoing.items()):
            has_expired = now - outgoing.publisher.confirmed_at > self._keep + _LEASE_SECONDS
            has_settled = outgoing.answer.recording.settled_at is not None
            is_written = outgoing.publisher.is_done and not outgoing.needs_restoring
            if is_written or (has_settled and has_expired):
                del self._outgoing[id]

    async def _exchange(self, followed: dict[str, _Incoming]) -> None:
        """One round trip. A write that Redis refuses, as when it is full, is tried again later."""
        now = monotonic()
        commands: list[Command] = [
            ("SPOP", self._stop_requests(self._worker()), _MAX_STOPS_READ),
            ("TIME",),
            ("INCR", self._tick_counter()),
            ("PEXPIRE", self._tick_counter(), self._lease),
        ]
        written: list[tuple[_Outgoing, Update, int]] = []
        for outgoing in self._outgoing.values():
            update = outgoing.publisher.next_update(now)
            if update is not None:
                written.append((outgoing, update, len(commands)))
                commands += self._write_commands(outgoing, update, now)
        if followed:
            last_entries = [incoming.last_entry for incoming in followed.values()]
            commands.append(
                ("XREAD", "COUNT", _MAX_UPDATES_READ, "STREAMS", *followed, *last_entries)
            )

        replies = await self._send(commands, atomically=False)
        ids_to_stop, server_time, tick_count, *_ = replies
        self._check_tick_count(tick_count)
        for outgoing, update, position in written:
            _confirm(outgoing, update, replies[position], now)
        for id in _checked(ids_to_stop) or ():
            if _text(id) in self._outgoing:
                self._outgoing[_text(id)].answer.stop()
        if followed:
            for stream, entries in _entries_by_stream(_checked(replies[-1])).items():
                _receive(followed[stream], entries, _checked(server_time))
        for reply in replies:
            _checked(reply)

    def _check_tick_count(self, reply: int | Exception) -> None:
        if isinstance(reply, Exception):
            return
        if reply <= self._tick_count:
            for outgoing in self._outgoing.values():
                outgoing.needs_restoring = True
        self._tick_count = reply

    async def _restore_what_is_lost(self) -> None:
        lost = [id for id, outgoing in self._outgoing.items() if outgoing.needs_restoring]
        for result in await asyncio.gather(*map(self._restore, lost), return_exceptions=True):
            _checked(result)

    async def _restore(self, id: str) -> None:
        """Write the answer from its first byte. Stop it if a newer one has taken its key."""
        outgoing = self._outgoing[id]
        now = monotonic()
        publisher = Publisher(outgoing.answer.recording, now)
        update = publisher.next_update(now) or Update()
        *_, holder = await self._ask(
            ("XADD", outgoing.stream, "MAXLEN", 1, "*", _FIELD, _encode(update)),
            ("PEXPIRE", outgoing.stream, self._lease),
            ("SET", outgoing.pointer, id, "NX", "PX", self._lease),
            ("GET", outgoing.pointer),
        )
        if _start_time(_text(holder)) > _start_time(id):
            outgoing.answer.stop()
        elif _text(holder) != id:  # A snapshot has brought back an older answer.
            await self._ask(("SET", outgoing.pointer, id, "PX", self._lease))
        publisher.confirm(update, now)
        outgoing.publisher = publisher
        outgoing.empty_entry = None
        outgoing.needs_restoring = False

    def _write_commands(self, outgoing: _Outgoing, update: Update, now: float) -> list[Command]:
        stream = outgoing.stream
        # If Redis has lost the stream, a new one would lack its beginning, and would never expire.
        commands: list[Command] = [("XADD", stream, b"NOMKSTREAM", b"*", _FIELD, _encode(update))]
        if outgoing.empty_entry is not None:
            commands.append(("XDEL", stream, outgoing.empty_entry))
        if update.is_settled or now - outgoing.renewed_at > _RENEWAL_SECONDS:
            outgoing.renewed_at = now
            # Other workers need a moment to read the ending, even if `keep` is 0.
            last_lease = _milliseconds(self._keep + LOST_SECONDS)
            commands.append(("PEXPIRE", stream, last_lease if update.is_settled else self._lease))
            # The key may be a newer answer's by now, so its time is never cut short.
            commands.append(("PEXPIRE", outgoing.pointer, self._lease))
        return commands

    async def _ask(self, *commands: Command, atomically: bool = True) -> list[Any]:
        """The replies to the commands of one request, as opposed to those of a tick."""
        try:
            async with asyncio.timeout(_TIMEOUT_SECONDS), self._connections:
                replies = await self._send(commands, atomically=atomically)
            return [_checked(reply) for reply in replies]
        except (RedisError, OSError) as error:  # A `TimeoutError` is an `OSError`.
            raise ConnectionError(f"Redis failed: {error!r}") from error

    async def _send(self, commands: Sequence[Command], *, atomically: bool) -> list[Any]:
        """A command that Redis refuses has an exception as its reply."""
        # The client may have `decode_responses=True`, which redis-py can't waive in a transaction.
        options = {} if atomically else {NEVER_DECODE: True}
        async with asyncio.timeout(_TIMEOUT_SECONDS):
            async with self._client.pipeline(transaction=atomically) as pipeline:
                for command in commands:
                    pipeline.execute_command(*command, **options)
                return await pipeline.execute(raise_on_error=False)

    def _worker(self) -> str:
        """A server may fork its workers after the app has made its `Streams`."""
        return f"{self._random_name}-{os.getpid()}"

    def _pointer(self, key: str) -> str:
        """A hash, so that no key can be long, or spell another name."""
        digest = hashlib.sha256(key.encode(errors="surrogatepass")).hexdigest()
        return f"{self._prefix}:key:{digest}"

    def _stream(self, id: str) -> str:
        return f"{self._prefix}:answer:{id}"

    def _stop_requests(self, worker: str) -> str:
        return f"{self._prefix}:stop:{worker}"

    def _tick_counter(self) -> str:
        return f"{self._prefix}:ticks:{self._worker()}"


def _confirm(outgoing: _Outgoing, update: Update, reply: Any, now: float) -> None:
    if reply is None:  # The stream is gone.
        outgoing.needs_restoring = True
    elif not isinstance(reply, Exception):
        outgoing.publisher.confirm(update, now)
        is_heartbeat = not update.data and update.head is None
        outgoing.empty_entry = reply if is_heartbeat else None


def _receive(incoming: _Incoming, entries: list[Entry], server_time: tuple[int, int]) -> None:
    for entry_id, fields in entries:
        incoming.mirror.receive_update(_decode(fields[_FIELD]))
        incoming.last_entry = entry_id
    is_catching_up = len(entries) == _MAX_UPDATES_READ
    age = 0 if is_catching_up else _age(incoming.last_entry, server_time)
    incoming.mirror.receive_sign_of_life(monotonic() - age)
    incoming.notify()


def _entries_by_stream(reply: Any) -> dict[str, list[Entry]]:
    """redis-py gives `[[name, entries]]`, `{name: entries}` or `{name: [entries]}`."""
    entries_by_stream = {}
    for name, entries in dict(reply or ()).items():
        is_wrapped = isinstance(entries[0], list)
        entries_by_stream[_text(name)] = entries[0] if is_wrapped else entries
    return entries_by_stream


def _age(entry_id: bytes, server_time: tuple[int, int]) -> float:
    """An id such as `1700000000000-0` has Redis's own time, so workers' clocks need not agree."""
    seconds, microseconds = server_time
    milliseconds, _, _ = entry_id.partition(b"-")
    return max(0, seconds + microseconds / 1e6 - int(milliseconds) / 1e3)


def _start_time(id: str) -> int:
    """By its worker's clock. It only settles which of two answers keeps a key that Redis lost."""
    return int(id.rpartition(".")[2])


def _checked(reply: Any) -> Any:
    if isinstance(reply, Exception):
        raise reply
    return reply


def _milliseconds(seconds: float) -> int:
    return round(seconds * 1000)


def _text(value: bytes | str) -> str:
    return value if isinstance(value, str) else value.decode()
