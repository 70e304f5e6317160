"""What the tests of servers share: a schema, and ways to read a response."""

import anthropic
import openai
import pydantic


class City(pydantic.BaseModel):
    name: str
    is_capital: bool = False


def read_until(chunks, wanted):
    body = b""
    while wanted not in body:
        body += next(chunks)
    return body


def anthropic_client(url):
    http = anthropic.DefaultHttpxClient(trust_env=False)
    return anthropic.Anthropic(api_key="none", base_url=url, max_retries=0, http_client=http)


def openai_client(url):
    http = openai.DefaultHttpxClient(trust_env=False)
    return openai.OpenAI(api_key="none", base_url=f"{url}/v1", max_retries=0, http_client=http)
