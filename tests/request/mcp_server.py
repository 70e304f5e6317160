"""A real MCP server on standard input and output, for `test_mcp.py`."""

from typing import Annotated

import pydantic
from mcp import types
from mcp.server.mcpserver import Image, MCPServer

PNG = b"\x89PNG\r\n\x1a\n" + bytes(16)
server = MCPServer("example")


class Tide(pydantic.BaseModel):
    port: str
    metres: float | None = None


@server.tool(title="Screenshot", annotations=types.ToolAnnotations(read_only_hint=True))
def screenshot():
    """Show the screen."""
    return ["The login page.", Image(data=PNG, format="png")]


@server.tool()
def tide(port: Annotated[str, pydantic.Field(json_schema_extra={"pattern": "^(?!-).+$"})]) -> Tide:
    return Tide(port=port, metres=3.5)


@server.tool()
def files():
    notes = types.TextResourceContents(uri="file:///notes.txt", text="Buy milk.")
    scan = types.BlobResourceContents(uri="file:///rows.csv", blob="YSxi", mime_type="text/csv")
    return [
        *(types.EmbeddedResource(resource=resource) for resource in (notes, scan)),
        types.ResourceLink(uri="https://files.test/a.png", name="a.png", mime_type="image/png"),
    ]


@server.tool()
def fail():
    raise TimeoutError


if __name__ == "__main__":
    server.run()
