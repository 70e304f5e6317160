"""A mock transport for the vendors' SDKs. Nothing is connected to."""

import json
import re

import boto3
import httpx2
from botocore.awsrequest import AWSResponse
from google import genai
from google.genai import types

KEY = "test-key"


class Wire:
    """A mock transport that keeps the one request, and answers with an empty stream."""

    def __init__(self, http=httpx2):
        self._http = http
        self.transport = http.MockTransport(self._answer)

    def _answer(self, request):
        self.url, self.headers, self.body = str(request.url), request.headers, request.read()
        return self._http.Response(200, headers={"content-type": "text/event-stream"})

    def answer_botocore(self, request, **_):
        self.url, self.body = request.url, request.body
        self.headers = httpx2.Headers(dict(request.headers))
        return AWSResponse(request.url, 200, {}, raw=None)

    def client(self):
        return self._http.Client(transport=self.transport)

    def in_camel_case(self, *fields):
        """Gemini reads both spellings of a field, and its SDK mixes them."""
        for field in fields:
            camel = re.sub("_(.)", lambda found: found[1].upper(), field)
            self.body = self.body.replace(field.encode(), camel.encode())

    def check(self, request, **added):
        """`added` has the fields that we send on purpose, and the SDK does not."""
        assert request.url == self.url
        assert json.loads(request.body) == json.loads(self.body) | added
        assert request.headers == {name: self.headers.get(name) for name in request.headers}


def google_client(wire, **settings):
    options = types.HttpOptions(httpx_client=wire.client(), **settings)
    return genai.Client(api_key=KEY, http_options=options)


def bedrock_client(wire, monkeypatch):
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", KEY)
    session = boto3.Session("fake-id", "fake-secret", region_name="eu-west-1")
    client = session.client("bedrock-runtime")
    client.meta.events.register("before-send", wire.answer_botocore)
    return client
