"""An adapter for Twisted. The `Call` gives it retries, time-outs, continuations and reasks."""

import os
import random
from contextlib import ExitStack
from io import BytesIO

from twisted.internet import defer, protocol, task
from twisted.web import client, http, http_headers

from streamfold import END
from streamfold.call import Call, Close, Deliver, Read, Send, Sleep


class Body(protocol.Protocol, defer.DeferredQueue):
    """A queue of a response's bytes, and then of `b""` or the failure."""

    dataReceived = defer.DeferredQueue.put

    def connectionLost(self, reason):
        self.put(b"" if reason.check(client.ResponseDone, http.PotentialDataLoss) else reason)


async def run(reactor, show, **keywords):
    """Takes the keywords of `stream_reply` or `stream_object`, and returns the result."""
    call = Call(environ=os.environ, jitter=random.random(), **keywords)
    with ExitStack() as cleanup:
        while (step := call.next_step(reactor.seconds())) is not END:
            match step:
                case Send(url, headers, data, timeouts):
                    agent = client.Agent(reactor, connectTimeout=timeouts.connect)
                    fields = http_headers.Headers({name: [headers[name]] for name in headers})
                    producer = client.FileBodyProducer(BytesIO(data))
                    sent = agent.request(b"POST", url.encode(), fields, producer)
                    if response := await wait(reactor, call, sent, timeouts.read):
                        response.deliverBody(body := Body())
                        cleanup.callback(body.transport.stopProducing)
                        raw = response.headers.getAllRawHeaders()
                        got = {name.decode(): values[0].decode("latin-1") for name, values in raw}
                        call.receive_response(response.code, got)
                case Read(seconds):
                    data = await wait(reactor, call, body.get(), seconds)
                    call.receive_data(data) if data else call.receive_eof()
                case Sleep(seconds):
                    await task.deferLater(reactor, seconds)
                case Close():
                    cleanup.close()
                case Deliver(events):
                    for event in events:
                        show(event)
    return call.result()


def wait(reactor, call, deferred, seconds):
    """The outcome, or else `None` once the call has been told of the failure or the time-out."""
    deferred.addTimeout(seconds or 1e9, reactor)
    deferred.addErrback(lambda failure: call.receive_failure(failure.value))
    # When `run` is cancelled, this one raises, so that the failure that follows is not retried.
    outcome = defer.Deferred(lambda _: reactor.callLater(0, deferred.cancel))
    deferred.addCallback(lambda result: outcome.called or outcome.callback(result))
    return outcome
