"""Writes a ConverseStream request."""

import json
import re
from collections import Counter

from ..._base.json.fields import present
from ..._reply import OtherContent, ReasoningPart
from ...prompt import (
    AssistantTurn,
    CacheMark,
    MediaPart,
    PastCall,
    Place,
    Prompt,
    Rules,
    Tool,
    ToolResult,
    ToolTurn,
    UserTurn,
)
from ...prompt._internal import MEDIA_KINDS, MEDIA_TYPES, ending_of
from .._dialect import Draft
from .._encoding import JSONObject, mark_in, path_segment, refuse_file, settings_of, streamed_tools
from .._way_back import BlockEncoder, data_of, native_of

_FORMATS = "png jpeg gif webp pdf csv doc docx xls xlsx html txt md"
_CHOICES: dict[object, JSONObject] = {"auto": {"auto": {}}, "required": {"any": {}}}

RULES = Rules(
    settings=("temperature", "top_p", "stop"),
    tool_choices=("auto", "required", "named"),
    strict_tools=True,
    tool_names="[A-Za-z0-9_-]{1,64}",
    call_ids="[A-Za-z0-9_.:-]{1,64}",
    media=MEDIA_KINDS,
    media_types=("audio", "video", *(MEDIA_TYPES[ending] for ending in _FORMATS.split())),
    result_media=("image",),
    prefill="continued",
    user_first=True,
    blank_text=False,
    message_names=False,
)


def encode(prompt: Prompt) -> Draft:
    encoder = _Encoder(prompt)
    messages = encoder.messages()
    _name_documents(messages)
    additional, betas = encoder.reasoning(messages)
    if streamed_tools(prompt):
        # Converse has no field for one tool, so this holds for all the tools of the request.
        betas.append("fine-grained-tool-streaming-2025-05-14")
    if betas:
        additional["anthropic_beta"] = betas
    # Converse has a field for the effort, but only on models that take `outputConfig` at all.
    has_output = prompt.rules.structured_output == "schema"
    output = dict(additional.pop("output_config", {})) if has_output else {}
    if prompt.output:
        schema = {"name": prompt.output.name, "schema": json.dumps(prompt.output.json_schema)}
        output["textFormat"] = {"type": "json_schema", "structure": {"jsonSchema": schema}}
    system = prompt.system_content
    if prompt.system and not mark_in(system):
        system = (prompt.system,)
    tool_config = encoder.tool_config()
    if tool_config and prompt.tool_choice == "none":
        additional["tool_choice"] = {"type": "none"}
    settings = settings_of(prompt, top_p="topP", stop="stopSequences", max_tokens="maxTokens")
    body = present(
        system=encoder.blocks(system) or None,
        messages=messages,
        inferenceConfig=settings or None,
        outputConfig=output or None,
        toolConfig=tool_config or None,
        additionalModelRequestFields=additional or None,
    )
    return Draft(f"/model/{path_segment(prompt.model)}/converse-stream", body)


def _name_documents(messages: list[JSONObject]) -> None:
    """No two documents of a conversation may have the same name."""
    uses: Counter[str] = Counter()
    asked = (message["content"] for message in messages if message["role"] == "user")
    for block in (block for content in asked for block in content):
        for inner in block.get("toolResult", {}).get("content") or [block]:
            if document := inner.get("document"):
                name = stem = document["name"]
                while uses[name]:
                    uses[stem] += 1
                    name = f"{stem} ({uses[stem]})"
                uses[name] += 1
                document["name"] = name


class _Encoder(BlockEncoder):
    def tool_config(self) -> JSONObject:
        """Bedrock refuses a conversation that has tool calls but declares no tools."""
        prompt, choice = self.prompt, self.prompt.tool_choice
        answers = (turn.results for turn in prompt.turns if isinstance(turn, ToolTurn))
        called = dict.fromkeys(result.call.name for results in answers for result in results)
        if choice == "none" and not called:
            return {}
        if choice == "none" and "none" not in self.rules.tool_choices:
            reason = "is set, and this model has no tool_choice 'none' once a tool has been called"
            prompt.places.get("tool_choice", Place(())).refuse(reason)
        tools = []
        for tool in prompt.tools or [Tool(name, {"type": "object"}) for name in called]:
            spec = present(name=tool.name, description=tool.description or None)
            spec |= present(inputSchema={"json": tool.parameters}, strict=tool.strict or None)
            tools.append({"toolSpec": spec})
            if tool.cache:
                self.mark(tools, tool.cache)
        named = {"tool": {"name": choice.name}} if isinstance(choice, Tool) else None
        return present(tools=tools or None, toolChoice=named or _CHOICES.get(choice))

    def text(self, text: str) -> JSONObject:
        return {"text": text}

    def media(self, part: MediaPart) -> JSONObject:
        if part.media_type is None or not (part.data or (part.url or "").startswith("s3://")):
            refuse_file(self.prompt, part, "pass its data or an s3:// url, with a media_type")
        source = {"s3Location": {"uri": part.url}} if part.url else {"bytes": part.data}
        ending = ending_of(part.media_type)
        if part.kind != "document":
            return {part.kind: {"format": ending.replace("3gp", "three_gp"), "source": source}}
        stem = (part.name or "").removesuffix(f".{ending}")
        name = " ".join(re.findall(r"[A-Za-z0-9()\[\]-]+", stem))[:190].strip() or "document"
        cited = {"enabled": True} if part.citations else None
        notes = present(context=part.context, citations=cited)
        return {"document": {"format": ending, "name": name, "source": source, **notes}}

    def mark(self, blocks: list[JSONObject], ttl: bool | str | None) -> None:
        """Bedrock moves some files elsewhere in the prompt, and refuses a mark after one."""
        last = blocks[-1] if blocks else {}
        if "video" not in last and last.get("document", {}).get("format", "pdf") == "pdf":
            super().mark(blocks, ttl)

    def user(self, turn: UserTurn) -> list[JSONObject]:
        blocks = self.blocks(turn.content)
        if str not in map(type, turn.content) and any("document" in block for block in blocks):
            blocks.append(self.text("See the document."))  # It is refused without some text.
        return [{"role": "user", "content": blocks}]

    def results(self, turn: ToolTurn) -> list[JSONObject]:
        messages = super().results(turn)
        # Nothing may stand between the results of one turn.
        if mark := mark_in(part for result in turn.results for part in result.content):
            self.mark(messages[0]["content"], mark.ttl)
        return messages

    def result(self, result: ToolResult) -> JSONObject:
        content = tuple([part for part in result.content if not isinstance(part, CacheMark)])
        blocks = self.blocks(content or ("(no output)",))  # Empty is refused.
        # Only some models accept a status, so success goes without one.
        status = {"status": "error"} if result.is_error else {}
        return {"toolResult": {"toolUseId": result.call.id, "content": blocks, **status}}

    def assistant(self, turn: AssistantTurn) -> list[JSONObject]:
        others = [part for part in turn.parts if isinstance(part, OtherContent)]
        answered = {_use_id(part) for part in others if part.kind == "toolResult"}
        blocks: list[JSONObject] = []
        for part in self.valid_parts(turn):
            if isinstance(part, CacheMark):
                self.mark(blocks, part.ttl)
            elif isinstance(part, PastCall):
                call = {"toolUseId": part.id, "name": part.name, "input": part.input}
                blocks.append({"toolUse": call})
            elif isinstance(part, ReasoningPart):
                signed = present(text=part.text, signature=data_of(part).get("signature") or None)
                blocks.append({"reasoningContent": {"reasoningText": signed}})
            elif isinstance(part, OtherContent):
                kind = "reasoningContent" if part.kind == "redactedContent" else part.kind
                if kind != "toolUse" or _use_id(part) in answered:
                    blocks.append({kind: part.native})
            elif citations := data_of(part).get("citations"):
                cited = {"content": [self.text(part.text)], "citations": citations}
                blocks.append({"citationsContent": cited})
            elif part.text.strip():
                blocks.append(self.text(part.text))
        self.drop_trailing_thinking(blocks)
        return [{"role": "assistant", "content": blocks}]


def _use_id(part: OtherContent) -> str:
    return str(native_of(part).get("toolUseId"))
