"""An adapter for Twisted. The `Call` gives it retries, time-outs, continuations and reasks."""

import os
import random
from contextlib import ExitStack
from io import BytesIO

from twisted.internet import defer, protocol, task
from twisted.web import client, http, http_headers

from streamfold import END
from streamfold.call import Call, Close, Deliver, Read, Send, Sleep


class Inbox(protocol.Protocol, defer.DeferredQueue):
    dataReceived = connectionLost = defer.DeferredQueue.put


async def run(reactor, show, **keywords):
    """Takes the keywords of `stream_reply` or `stream_object`, and returns the result."""
    call = Call(environ=os.environ, jitter=random.random(), **keywords)

    def failed(failure):
        if failure.check(defer.CancelledError):
            failure.raiseException()
        is_eof = failure.check(client.ResponseDone, http.PotentialDataLoss)
        call.receive_eof() if is_eof else call.receive_failure(failure.value)

    def wait(seconds):  # For the response or its next bytes. After a failure it gives `None`.
        return inbox.get().addTimeout(seconds or 1e9, reactor).addErrback(failed)

    with ExitStack() as opened:
        while (step := call.next_step(reactor.seconds())) is not END:
            match step:
                case Send(url, headers, body, timeouts):
                    agent, inbox = client.Agent(reactor, connectTimeout=timeouts.connect), Inbox()
                    fields = http_headers.Headers({name: [headers[name]] for name in headers})
                    producer = client.FileBodyProducer(BytesIO(body))
                    sent = agent.request(b"POST", url.encode(), fields, producer)
                    opened.callback(sent.addBoth(inbox.put).cancel)
                    if response := await wait(timeouts.read):
                        response.deliverBody(inbox)
                        opened.callback(inbox.transport.stopProducing)
                        raw = response.headers.getAllRawHeaders()
                        got = {name.decode(): values[0].decode("latin-1") for name, values in raw}
                        call.receive_response(response.code, got)
                case Read(seconds) if data := await wait(seconds):
                    call.receive_data(data)
                case Sleep(seconds):
                    await task.deferLater(reactor, seconds)
                case Close():
                    opened.close()
                case Deliver(events):
                    for event in events:
                        show(event)
    return call.result()
