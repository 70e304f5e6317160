"""A loopback server that paces its events. It has its own process, so no client pays for it."""

import asyncio
import contextlib
import multiprocessing
import random
import re
import time

TIME_STAMP = b"<when it is sent>"
"""In a read, the server puts its `time.monotonic()` in place of this."""

_HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"


@contextlib.contextmanager
def paced_server(bodies, pace):
    """Yields a URL, under which `/NAME/...` sends `bodies[NAME]` at `pace` reads a second."""
    context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_run, args=(bodies, pace, sender), daemon=True)
    process.start()
    sender.close()
    try:
        yield f"http://127.0.0.1:{receiver.recv()}"
    finally:
        process.terminate()
        process.join()
        receiver.close()


def _run(bodies, pace, port_sender):
    async def answer(reader, writer):
        with contextlib.closing(writer), contextlib.suppress(EOFError, ConnectionError):
            while True:
                head = await reader.readuntil(b"\r\n\r\n")
                await reader.readexactly(int(re.search(rb"(?i)content-length: (\d+)", head)[1]))
                await _send(writer, bodies[head.split(b"/")[1].decode()], pace)

    async def serve():
        server = await asyncio.start_server(answer, "127.0.0.1", 0, backlog=1024)
        port_sender.send(server.sockets[0].getsockname()[1])
        await server.serve_forever()

    asyncio.run(serve())


async def _send(writer, reads, pace):
    writer.write(_HEAD)
    # Real streams do not tick in step.
    await asyncio.sleep(random.random() / pace)
    for read in reads:
        await asyncio.sleep(1 / pace)
        if TIME_STAMP in read:
            read = read.replace(TIME_STAMP, b"%f" % time.monotonic())
        writer.write(b"%x\r\n%b\r\n" % (len(read), read))
        await writer.drain()
    writer.write(b"0\r\n\r\n")
