"""The SSE parser and the JSON splitter, beside other libraries' decoders."""

import codecs
import json
from functools import partial

import ijson
import sseclient
from httpx_sse._decoders import SSEDecoder, SSELineDecoder
from openai._streaming import SSEDecoder as OpenAIDecoder

from streamfold import JSONSplitter, SSEParser

from . import bodies, documents, ours
from .report import compare, comparison_header, size, target
from .timing import Contender


def framing(settings):
    yield (
        "The chat chunks of a 20 KB document, as SSE and as NDJSON. The peers' decoders are called "
        "directly, with no HTTP around them. ijson also builds values; the splitter gives text."
    )
    yield comparison_header("a read")
    for compare_one in (_compare_sse, _compare_splitter):
        for document in documents.both(20_000, settings.seed):
            payloads = bodies.chat_payloads(document.deltas, settings.seed)
            for read_size in (64, 16_000):
                given = f"{document.name}, reads of {size(read_size)}"
                yield from compare_one(given, payloads, read_size, settings)


def _compare_sse(given, payloads, read_size, settings):
    reads = bodies.cut("".join(f"data: {text}\n\n" for text in payloads).encode(), read_size)

    def contender(name, run):
        return Contender(name, run, payloads, lambda events: [event.data for event in events])

    parser = contender("`SSEParser`", lambda: ours.all_events(SSEParser(), reads))
    peers = [
        contender("httpx-sse", partial(_httpx_sse_events, reads)),
        contender("sseclient-py", lambda: list(sseclient.SSEClient(reads).events())),
        contender("openai's decoder", lambda: list(OpenAIDecoder().iter_bytes(iter(reads)))),
    ]
    yield from compare(given, len(reads), parser, [(peer, target(2)) for peer in peers], settings)


def _compare_splitter(given, payloads, read_size, settings):
    reads = bodies.cut("".join(f"{text}\n" for text in payloads).encode(), read_size)
    splitter = Contender(
        "`JSONSplitter`",
        lambda: ours.all_events(JSONSplitter(), reads),
        payloads,
        lambda events: [event.text for event in events],
    )
    values = [json.loads(text) for text in payloads]
    peer = Contender("ijson (yajl2_c)", partial(_ijson_values, reads), values)
    yield from compare(given, len(reads), splitter, [(peer, target(2))], settings)


def _httpx_sse_events(reads):
    decode = codecs.getincrementaldecoder("utf-8")("replace").decode
    lines, fields = SSELineDecoder(), SSEDecoder()
    events = []
    for read in reads:
        for line in lines.decode(decode(read)):
            if (event := fields.decode(line)) is not None:
                events.append(event)
    return events


def _ijson_values(reads):
    values = ijson.sendable_list()
    backend = ijson.get_backend("yajl2_c")
    parser = backend.items_coro(values, "", multiple_values=True, use_float=True)
    for read in reads:
        parser.send(read)
    parser.close()
    return values
