"""Writes a streamGenerateContent request."""

from ..._base.json.fields import present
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
    Encoder,
    JSONObject,
    function_of,
    media_in,
    output_schema_of,
    path_segment,
    settings_of,
    streamed_tools,
)
from .._google import GOOGLE_RULES, continuation_token, google_mode, google_uri, vertex_resource
from .._way_back import FOREIGN_SIGNATURE, data_of, native_of

RULES = Rules(
    **GOOGLE_RULES,
    effort_field="thinkingConfig.thinkingLevel",
    reasoning_on={"thinkingConfig.includeThoughts": True},
)


def encode(prompt: Prompt) -> Draft:
    system = prompt.system
    functions = [function_of(tool, "parametersJsonSchema") for tool in prompt.tools]
    calling = _function_calling_config(prompt)
    body = present(
        systemInstruction={"role": "user", "parts": [{"text": system}]} if system else None,
        contents=_Encoder(prompt).messages(),
        generationConfig=_generation_config(prompt) or None,
        tools=[{"functionDeclarations": functions}] if functions else None,
        toolConfig={"functionCallingConfig": calling} if calling else None,
    )
    path = f"/{prompt.api_version or 'v1'}{_resource(prompt)}"
    return Draft(f"{path}:streamGenerateContent?alt=sse", body)


def _generation_config(prompt: Prompt) -> JSONObject:
    config = present(
        **settings_of(prompt, top_p="topP", stop="stopSequences", max_tokens="maxOutputTokens"),
        responseMimeType="application/json" if prompt.output or prompt.json_mode else None,
        responseJsonSchema=output_schema_of(prompt),
        **prompt.reasoning,
    )
    thinking = config.get("thinkingConfig", {})
    level = thinking.get("thinkingLevel")
    if isinstance(level, str):  # The rules spell it as Interactions does.
        config["thinkingConfig"] = thinking | {"thinkingLevel": level.upper()}
    return config


def _function_calling_config(prompt: Prompt) -> JSONObject:
    config: JSONObject = {}
    if mode := google_mode(prompt):
        config["mode"] = mode.upper()
    if isinstance(prompt.tool_choice, Tool):
        config["allowedFunctionNames"] = [prompt.tool_choice.name]
    if streamed_tools(prompt):
        config["streamFunctionCallArguments"] = True
    return config


def _resource(prompt: Prompt) -> str:
    """The model's path, such as "/models/gemini-3-flash"."""
    if prompt.vertex_parent is not None:
        return vertex_resource(prompt.model.removeprefix("models/"), prompt.vertex_parent, "google")
    collection, _, name = prompt.model.partition("/")
    if collection in ("models", "tunedModels"):
        return f"/{collection}/{path_segment(name)}"
    return f"/models/{path_segment(prompt.model)}"


def resume(body: JSONObject, reply: Reply) -> JSONObject:
    return body | {"continuationToken": continuation_token(reply)}


class _Encoder(Encoder):
    def messages(self) -> list[JSONObject]:
        """A call must follow a user's turn, so the model's turns are joined."""
        contents: list[JSONObject] = []
        for content in super().messages():
            if contents and contents[-1]["role"] == content["role"] == "model":
                contents[-1]["parts"] += content["parts"]
            elif content["parts"]:
                contents.append(content)
        return contents

    def text(self, text: str) -> JSONObject:
        return {"text": text}

    def media(self, part: MediaPart) -> JSONObject:
        if uri := google_uri(self.prompt, part):
            return {"fileData": present(fileUri=uri, mimeType=part.media_type)}
        return {"inlineData": {"data": part.data, "mimeType": part.media_type}}

    def user(self, turn: UserTurn) -> list[JSONObject]:
        return [{"role": "user", "parts": self.blocks(turn.content)}]

    def results(self, turn: ToolTurn) -> list[JSONObject]:
        return [{"role": "user", "parts": super().results(turn)}]

    def result(self, result: ToolResult) -> JSONObject:
        response = _id_and_name(result.call)
        response["response"] = {"error" if result.is_error else "output": text_of(result.content)}
        if files := media_in(result.content):
            response["parts"] = list(map(self.media, files))
        return {"functionResponse": response}

    def assistant(self, turn: AssistantTurn) -> list[JSONObject]:
        blocks: list[JSONObject] = []
        is_first_call = True
        for part in turn.parts:
            data = data_of(part)
            if isinstance(part, PastCall):
                if is_first_call and self._needs_a_signature(part, turn):
                    data = {"thoughtSignature": FOREIGN_SIGNATURE, **data}
                blocks.append({"functionCall": _id_and_name(part) | {"args": part.input}, **data})
                is_first_call = False
            elif isinstance(part, OtherContent):
                blocks.append(native_of(part))
            elif not isinstance(part, CacheMark) and (part.text or any(data.values())):
                thought = {"thought": True} if isinstance(part, ReasoningPart) else {}
                blocks.append({"text": part.text, **thought, **data})
        return [{"role": "model", "parts": blocks}]

    def _needs_a_signature(self, first_call: PastCall, turn: AssistantTurn) -> bool:
        """Whether a turn's first call gets the placeholder, if it has no signature of its own."""
        was_edited = first_call.vendor is not None and not first_call.vendor.data
        return turn.foreign or was_edited or self.rules.signed_calls


def _id_and_name(call: PastCall) -> JSONObject:
    """Calls and results that have no id pair by their order."""
    return present(id=call.id if call.id == call.made.id else None, name=call.name)
