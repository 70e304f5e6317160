"""Writes a streamGenerateContent request."""

from ..._json.fields import present
from ..._reply import OtherContent, ReasoningPart, Reply
from ...prompt import (
    AssistantTurn,
    CacheMark,
    MediaPart,
    PastCall,
    Prompt,
    Rules,
    Tool,
    ToolResult,
    ToolTurn,
    UserTurn,
    text_of,
)
from .._dialect import Draft
from .._encoding import (
    JSONObject,
    blocks_of,
    function_of,
    google_uri,
    media_in,
    path_segment,
    settings_of,
    vertex_resource,
)
from .._way_back import FOREIGN_SIGNATURE, continuation_token, data_of, native_of

_MODES = {"auto": "AUTO", "none": "NONE", "required": "ANY"}


def encode(prompt: Prompt) -> Draft:
    functions = [function_of(tool, "parametersJsonSchema") for tool in prompt.tools]
    config = present(
        **settings_of(prompt, top_p="topP", stop="stopSequences", max_tokens="maxOutputTokens"),
        responseMimeType="application/json" if prompt.output or prompt.json_mode else None,
        responseJsonSchema=prompt.output and prompt.output.json_schema,
        **prompt.reasoning,
    )
    if isinstance(level := config.get("thinkingConfig", {}).get("thinkingLevel"), str):
        config["thinkingConfig"] |= {"thinkingLevel": level.upper()}
    body = present(
        systemInstruction=prompt.system and {"role": "user", "parts": [_text(prompt.system)]},
        contents=_contents(prompt),
        generationConfig=config or None,
        tools=[{"functionDeclarations": functions}] if functions else None,
        toolConfig=present(functionCallingConfig=_calling_config(prompt)) or None,
    )
    path = f"/{prompt.api_version or 'v1'}{_resource(prompt)}"
    return Draft(f"{path}:streamGenerateContent?alt=sse", body)


def resume(body: JSONObject, reply: Reply) -> JSONObject:
    return body | {"continuationToken": continuation_token(reply)}


def _resource(prompt: Prompt) -> str:
    if prompt.vertex_parent is not None:
        return vertex_resource(prompt.model.removeprefix("models/"), prompt.vertex_parent, "google")
    collection, _, name = prompt.model.partition("/")
    if collection not in ("models", "tunedModels"):
        collection, name = "models", prompt.model
    return f"/{collection}/{path_segment(name)}"


def _calling_config(prompt: Prompt) -> JSONObject | None:
    choice = prompt.tool_choice
    if isinstance(choice, Tool):
        return {"mode": "ANY", "allowedFunctionNames": [choice.name]}
    # A forced call is always held to its schema.
    if choice in (None, "auto") and any(tool.strict for tool in prompt.tools):
        return {"mode": "VALIDATED"}
    return {"mode": _MODES[choice]} if choice else None


def _contents(prompt: Prompt) -> list[JSONObject]:
    contents: list[JSONObject] = []
    for turn in prompt.turns:
        if isinstance(turn, UserTurn):
            parts = blocks_of(turn.content, _text, _media, prompt.rules)
            contents.append({"role": "user", "parts": parts})
        elif isinstance(turn, ToolTurn):
            contents.append({"role": "user", "parts": [_result(each) for each in turn.results]})
        elif isinstance(turn, AssistantTurn) and (parts := _said(turn, prompt.rules)):
            if not contents or contents[-1]["role"] != "model":  # A call must follow a user's turn.
                contents.append({"role": "model", "parts": []})
            contents[-1]["parts"] += parts
    return contents


def _text(text: str) -> JSONObject:
    return {"text": text}


def _media(part: MediaPart) -> JSONObject:
    if uri := google_uri(part):
        return {"fileData": present(fileUri=uri, mimeType=part.media_type)}
    return {"inlineData": {"data": part.data, "mimeType": part.media_type}}


def _id_and_name(call: PastCall) -> JSONObject:
    """Calls and results that have no id pair by their order."""
    return present(id=call.id if call.id == call.made.id else None, name=call.name)


def _result(result: ToolResult) -> JSONObject:
    outcome = present(
        response={"error" if result.is_error else "output": text_of(result.content)},
        parts=[_media(part) for part in media_in(result.content)] or None,
    )
    return {"functionResponse": _id_and_name(result.call) | outcome}


def _said(turn: AssistantTurn, rules: Rules) -> list[JSONObject]:
    blocks: list[JSONObject] = []
    first_call = next(iter(turn.calls), None)
    for part in turn.parts:
        data = data_of(part)
        match part:
            case PastCall():
                was_edited = part.vendor is not None and not data
                if part is first_call and (turn.foreign or was_edited or rules.signed_calls):
                    data = {"thoughtSignature": FOREIGN_SIGNATURE, **data}
                blocks.append({"functionCall": _id_and_name(part) | {"args": part.input}, **data})
            case OtherContent():
                blocks.append(native_of(part))
            case CacheMark():
                pass
            case _ if part.text or any(data.values()):
                thought = {"thought": True} if isinstance(part, ReasoningPart) else {}
                blocks.append({"text": part.text, **thought, **data})
    return blocks
