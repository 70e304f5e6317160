"""`streamfold ask`, against a loopback server."""

import io
import json
import socket
import sys
import threading
from http.server import BaseHTTPRequestHandler
from socketserver import TCPServer

import pytest

from streamfold import RetryPolicy, Timeouts
from streamfold_io.cli._commands import build_parser
from tests.cli.support import TABLE, unfinished
from tests.support import wire


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.requests.append((self.headers, body))
        self.send_response(self.server.status)
        self.end_headers()
        self.wfile.write(self.server.body)
        if self.server.stalls:
            self.rfile.read()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setenv("OPENAI_API_KEY", "the-vendors-key")
    with TCPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_address[1]}/v1"
        server.requests, server.status, server.body, server.stalls = [], 200, wire.chat("Hi"), False
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_options_reach_the_request(run, server):
    result = run(
        "ask", "openai:m", "Hello", "--system=Be brief", "--temperature=0", "--max-tokens=9"
    )
    assert (result.status, result.out, result.err) == (0, "Hi\n", "")
    [(headers, body)] = server.requests
    assert headers["authorization"] == "Bearer the-vendors-key"
    assert [message["content"] for message in body["messages"]] == ["Be brief", "Hello"]
    assert (body["model"], body["temperature"]) == ("m", 0)
    assert body.get("max_completion_tokens", body.get("max_tokens")) == 9


def test_the_prompt_may_come_from_stdin(run, server, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO("Hé".encode("utf-8-sig"))))
    assert run("ask", "openai:m", "-").status == 0
    assert server.requests[0][1]["messages"] == [{"role": "user", "content": "Hé"}]


@pytest.mark.parametrize(("mode", "place"), [("native", "response_format"), ("prompt", "messages")])
def test_the_schema_is_sent_and_applied(run, server, mode, place):
    server.body = wire.chat('{"rows": []}')
    assert run("ask", "openai:m", "Hi", "-s", TABLE, "--schema-mode", mode).out == '{"rows":[]}\n'
    assert "rows" in json.dumps(server.requests[0][1][place])


def test_files_go_before_the_prompt(run, server, tmp_path):
    files = {"a.PDF": b"%PDF-1.4", "b.png": b"\x89PNG", "scan": b"%PDF-1.7\xff", "c.py": b"x = 1"}
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    assert (
        run("ask", "openai:m", "Hi", *[f"--file={tmp_path / name}" for name in files]).status == 0
    )
    pdf, image, scan, code, prompt = server.requests[0][1]["messages"][0]["content"]
    assert pdf["file"] == {
        "filename": "a.PDF",
        "file_data": "data:application/pdf;base64,JVBERi0xLjQ=",
    }
    assert image["image_url"]["url"] == "data:image/png;base64,iVBORw=="
    assert scan["file"]["file_data"].startswith("data:application/pdf")
    assert code["text"] == '<file name="c.py">\nx = 1\n</file>\n'
    assert prompt == {"type": "text", "text": "Hi"}


@pytest.mark.parametrize(
    ("data", "cause"), [(None, "cannot read"), (b"", "is empty"), (b"\xff", "not UTF-8 text")]
)
def test_a_file_that_cannot_be_sent(run, server, tmp_path, data, cause):
    if data is not None:
        (tmp_path / "file.bin").write_bytes(data)
    result = run("ask", "openai:m", "Hi", "-f", tmp_path / "file.bin")
    assert (result.status, server.requests) == (2, [])
    assert cause in result.err
    assert "file.bin" in result.err


def test_fail_fast_does_not_wait_for_the_rest(run, server):
    server.body, server.stalls = unfinished('{"rows": 1, '), True
    result = run("ask", "openai:m", "Hi", "-s", TABLE, "--fail-fast")
    assert (result.status, result.out) == (3, "")


def test_the_schema_may_go_in_a_tool(run, server):
    server.body = wire.sse(wire.call_chunk('{"rows": []}', "answer", index=0)) + wire.chat()
    assert run("ask", "openai:m", "Hi", "-s", TABLE, "--schema-mode=tool").out == '{"rows":[]}\n'


def test_a_base_url_gets_only_the_key_that_was_named(run, server, monkeypatch):
    monkeypatch.setenv("MY_KEY", "my-own-key")
    run("ask", "openai:m", "Hi", "--base-url", server.url)
    run("ask", "openai:m", "Hi", "--base-url", server.url, "--key-variable", "MY_KEY")
    keys = [headers["authorization"] for headers, _ in server.requests]
    assert keys == [None, "Bearer my-own-key"]


@pytest.mark.parametrize("schema", [[], ["--schema", TABLE]])
def test_an_http_error(run, server, schema):
    server.status, server.body = 503, b'{"error": {"message": "Not for the-vendors-key"}}'
    result = run("ask", "openai:m", "Hi", "--retries=0", *schema)
    assert (result.status, result.out, len(server.requests)) == (5, "", 1)
    assert result.err == "streamfold: provider error: Not for [redacted] (HTTP 503)\n"


def test_a_server_that_is_not_listening(run, server):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{reserved.getsockname()[1]}"
        result = run("ask", "ollama:m", "Hi", "--base-url", url, "--retries=0")
    assert result.status == 5
    assert f"no response from {url}" in result.err


def test_a_dropped_connection(run, server):
    server.body = unfinished("so far")
    result = run("ask", "openai:m", "Hi")
    assert (result.status, result.out) == (4, "")
    assert "so far" in result.err


def test_silence_times_out(run, server):
    server.body, server.stalls = unfinished("so far"), True
    result = run("ask", "openai:m", "Hi", "--timeout=0.1", "--retries=0")
    assert result.out == ""
    assert "sent nothing for 0.1 s" in result.err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["m", "Hi"], "provider:name"),
        (["openai:m", " "], "the prompt is empty"),
        (["openai:m", "Hi", "--max-tokens=0"], "positive"),
        (["openai:m", "Hi", "--retries=-1"], "retries"),
        (["openai:m", "Hi", "--continuations=-1"], "continuations"),
        (["openai:m", "Hi", "--schema-mode=tool"], "needs --schema"),
        (["openai:m", "Hi", "--key-variable=HOME"], "needs --base-url"),
        (["openai:m", "Hi", "--base-url=localhost"], "http://"),
        (["groq:m", "Hi", "--base-url={url}"], "dialect:name"),
        (["openai:m", "Hi", "--base-url={url}", "--key-variable=sk-oops"], "that is set"),
    ],
)
def test_wrong_usage_sends_nothing(run, server, arguments, cause):
    result = run("ask", *[argument.format(url=server.url) for argument in arguments])
    assert (result.status, result.out, server.requests) == (2, "", [])
    assert cause in result.err
    assert "sk-oops" not in result.err


def test_a_missing_key_names_its_variable(run, server, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    result = run("ask", "openai:m", "Hi")
    assert result.status == 2
    assert "OPENAI_API_KEY" in result.err


def test_the_defaults_are_the_librarys():
    arguments = build_parser().parse_args(["ask", "openai:m", "Hi"])
    assert (arguments.timeout, arguments.retries) == (Timeouts().silence, RetryPolicy().retries)


def test_a_base_url_needs_a_model_after_the_dialect(run, server):
    result = run("ask", "ollama", "Hi", "--base-url", server.url)
    assert (result.status, server.requests) == (2, [])
    assert "must be 'dialect:name'" in result.err
