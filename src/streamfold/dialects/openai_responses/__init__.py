"""OpenAI's Responses API."""

from .._dialect import Dialect
from .._subsets import OPENAI
from ._fold import ResponsesFold
from ._request import encode

__all__ = ["DIALECT"]

DIALECT = Dialect(
    "openai-responses",
    ResponsesFold,
    recognizes=lambda payload, kind: (
        kind.startswith("response.") or payload.get("object") == "response"
    ),
    encode=encode,
    subset=OPENAI,
    base_url="https://api.openai.com/v1",
)
