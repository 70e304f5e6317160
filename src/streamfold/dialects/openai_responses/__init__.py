"""OpenAI's Responses API."""

from .._dialect import Dialect, JSONObject
from .._subsets import OPENAI
from ._fold import ResponsesFold


def _recognizes(payload: JSONObject, kind: str) -> bool:
    looks_whole = isinstance(payload.get("output"), list) and "type" not in payload
    return kind.startswith("response.") or looks_whole or payload.get("object") == "response"


DIALECT = Dialect(
    "openai-responses",
    ResponsesFold,
    recognizes=_recognizes,
    subset=OPENAI,
    base_url="https://api.openai.com/v1",
)
