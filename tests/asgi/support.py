"""What the tests of servers share: a schema, and ways to read a response."""

import pydantic


class City(pydantic.BaseModel):
    name: str
    is_capital: bool = False


def read_until(chunks, wanted):
    body = b""
    while wanted not in body:
        body += next(chunks)
    return body
