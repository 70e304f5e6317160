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
    text_of,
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
    media_types=("audio", "video", *[MEDIA_TYPES[ending] for ending in _FORMATS.split()]),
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
    output = _output_config(prompt)
    if prompt.rules.structured_output == "schema":
        # Converse has a field for the effort, but only on models that take `outputConfig` at all.
        output = additional.pop("output_config", {}) | output
    tool_config = encoder.tool_config()
    if tool_config and prompt.tool_choice == "none":
        additional["tool_choice"] = {"type": "none"}
    settings = settings_of(prompt, top_p="topP", stop="stopSequences", max_tokens="maxTokens")
    body = present(
        system=encoder.system_blocks() or None,
        messages=messages,
        inferenceConfig=settings or None,
        outputConfig=output or None,
        toolConfig=tool_config or None,
        additionalModelRequestFields=additional or None,
    )
    return Draft(f"/model/{path_segment(prompt.model)}/converse-stream", body)


def _output_config(prompt: Prompt) -> JSONObject:
    if prompt.output is None:
        return {}
    schema = {"name": prompt.output.name, "schema": json.dumps(prompt.output.json_schema)}
    return {"textFormat": {"type": "json_schema", "structure": {"jsonSchema": schema}}}


def _name_documents(messages: list[JSONObject]) -> None:
    """No two documents of a conversation may have the same name: a second "a" becomes "a (2)"."""
    uses: Counter[str] = Counter()
    for document in _documents_in(messages):
        stem = document["name"]
        name = stem
        while uses[name]:
            uses[stem] += 1
            name = f"{stem} ({uses[stem]})"
        uses[name] += 1
        document["name"] = name


def _documents_in(messages: list[JSONObject]) -> list[JSONObject]:
    """Those that the user gave, and those in tool results."""
    blocks: list[JSONObject] = []
    for message in messages:
        if message["role"] == "user":
            for block in message["content"]:
                blocks += block["toolResult"]["content"] if "toolResult" in block else [block]
    return [block["document"] for block in blocks if "document" in block]


def _names_of_called_tools(prompt: Prompt) -> list[str]:
    names: list[str] = []
    for turn in prompt.turns:
        if isinstance(turn, ToolTurn):
            names += [result.call.name for result in turn.results]
    return list(dict.fromkeys(names))


def _tool_choice(prompt: Prompt) -> JSONObject | None:
    if isinstance(prompt.tool_choice, Tool):
        return {"tool": {"name": prompt.tool_choice.name}}
    return _CHOICES.get(prompt.tool_choice)


class _Encoder(BlockEncoder):
    def system_blocks(self) -> list[JSONObject]:
        """One text, unless a cache mark divides it."""
        content = self.prompt.system_content
        if content and mark_in(content) is None:
            return [self.text(text_of(content))]
        return self.blocks(content)

    def tool_config(self) -> JSONObject:
        """Bedrock refuses a conversation that has tool calls but declares no tools."""
        prompt = self.prompt
        called = _names_of_called_tools(prompt)
        if prompt.tool_choice == "none":
            if not called:
                return {}
            self._check_takes_no_tool_as_a_choice()
        tools = prompt.tools or tuple(Tool(name, {"type": "object"}) for name in called)
        return present(tools=self._tool_specs(tools) or None, toolChoice=_tool_choice(prompt))

    def _check_takes_no_tool_as_a_choice(self) -> None:
        if "none" not in self.rules.tool_choices:
            reason = "is set, and this model has no tool_choice 'none' once a tool has been called"
            self.prompt.places.get("tool_choice", Place(())).refuse(reason)

    def _tool_specs(self, tools: tuple[Tool, ...]) -> list[JSONObject]:
        specs: list[JSONObject] = []
        for tool in tools:
            spec = present(
                name=tool.name,
                description=tool.description or None,
                inputSchema={"json": tool.parameters},
                strict=tool.strict or None,
            )
            specs.append({"toolSpec": spec})
            if tool.cache:
                self.mark(specs, tool.cache)
        return specs

    def text(self, text: str) -> JSONObject:
        return {"text": text}

    def media(self, part: MediaPart) -> JSONObject:
        is_in_s3 = part.url is not None and part.url.startswith("s3://")
        if part.media_type is None or not (part.data or is_in_s3):
            refuse_file(self.prompt, part, "pass its data or an s3:// url, with a media_type")
        source = {"s3Location": {"uri": part.url}} if part.url else {"bytes": part.data}
        ending = ending_of(part.media_type)
        if part.kind != "document":
            return {part.kind: {"format": ending.replace("3gp", "three_gp"), "source": source}}
        name = _document_name(part.name or "", ending)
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
        has_text = any(isinstance(part, str) for part in turn.content)
        if not has_text and any("document" in block for block in blocks):
            blocks.append(self.text("See the document."))  # It is refused without some text.
        return [{"role": "user", "content": blocks}]

    def results(self, turn: ToolTurn) -> list[JSONObject]:
        messages = super().results(turn)
        # Nothing may stand between the results of one turn.
        parts = [part for result in turn.results for part in result.content]
        if mark := mark_in(parts):
            self.mark(messages[0]["content"], mark.ttl)
        return messages

    def result(self, result: ToolResult) -> JSONObject:
        content = tuple([part for part in result.content if not isinstance(part, CacheMark)])
        blocks = self.blocks(content or ("(no output)",))  # Empty is refused.
        # Only some models accept a status, so success goes without one.
        status = {"status": "error"} if result.is_error else {}
        return {"toolResult": {"toolUseId": result.call.id, "content": blocks, **status}}

    def assistant(self, turn: AssistantTurn) -> list[JSONObject]:
        answered = _server_calls_with_results(turn)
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
                if part.kind == "redactedContent":
                    blocks.append({"reasoningContent": part.native})
                elif part.kind != "toolUse" or _use_id(part) in answered:
                    blocks.append({part.kind: part.native})
            elif citations := data_of(part).get("citations"):
                cited = {"content": [self.text(part.text)], "citations": citations}
                blocks.append({"citationsContent": cited})
            elif part.text.strip():
                blocks.append(self.text(part.text))
        self.drop_trailing_thinking(blocks)
        return [{"role": "assistant", "content": blocks}]


def _document_name(file_name: str, ending: str) -> str:
    """In the characters that Bedrock takes, with room for a number: "Q1_v2.pdf" gives "Q1 v2"."""
    words = re.findall(r"[A-Za-z0-9()\[\]-]+", file_name.removesuffix(f".{ending}"))
    return " ".join(words)[:190].strip() or "document"


def _server_calls_with_results(turn: AssistantTurn) -> set[str]:
    others = [part for part in turn.parts if isinstance(part, OtherContent)]
    return {_use_id(part) for part in others if part.kind == "toolResult"}


def _use_id(part: OtherContent) -> str:
    return str(native_of(part).get("toolUseId"))
