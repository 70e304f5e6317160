"""OpenAI's Responses API."""

from .._dialect import Dialect, JSONObject
from .._subsets import OPENAI
from ._fold import ResponsesFold


def _recognizes(payload: JSONObject, kind: str) -> bool:
    return kind.startswith("response.") or payload.get("object") == "response"


DIALECT = Dialect(
    "openai-responses",
    ResponsesFold,
    recognizes=_recognizes,
    subset=OPENAI,
    base_url="https://api.openai.com/v1",
)
