"""OpenAI's Responses API."""

from typing import Final, final

from ..._base.provider_errors import provider_error
from ..._reply import FinishReason, Usage
from ...builder import ReplyBuilder, TextBlock
from ...builder._internal import GrowingBlock, finish_reason
from .._dialect import JSONObject
from .._fields import arguments_at, details_at, index_at, label_at, object_at, objects_at, text_at
from .._fold import Fold, Repeat
from .._merging import overlay
from .._usage import openai_usage
from ._fold_corrections import Corrections
from ._fold_item import PART_TYPES, OutputItem, pair_items

_ENVELOPES: Final = frozenset(["created", "in_progress", "queued"])
_ENDINGS: Final = frozenset(["cancelled", "completed", "done", "failed", "incomplete"])
_TEXT_EVENTS: Final = {
    "output_text": "output_text",
    "refusal": "refusal",
    "reasoning": "reasoning_text",
    "reasoning_text": "reasoning_text",
    "reasoning_summary_text": "summary_text",
}
# Where the deltas of other items belong, until the whole item replaces them.
_ITEM_FIELDS: Final = {
    "code_interpreter_call_code": "code",
    "custom_tool_call_input": "input",
    "mcp_call_arguments": "arguments",
}


@final
class ResponsesFold(Fold):
    def __init__(self, builder: ReplyBuilder) -> None:
        super().__init__(builder)
        self._items: list[OutputItem] = []
        self._by_index: dict[int, OutputItem] = {}
        self._by_id: dict[str, OutputItem] = {}
        self._final_output: list[JSONObject] = []
        self._corrections = Corrections(builder)

    def receive(self, payload: JSONObject, event: str) -> bool:
        kind = label_at(payload, "type") or event
        if kind == "error" and self.builder.has_choices():
            self.builder.choice().finish("failed")
            return True
        if not kind.startswith("response."):
            return self._read_unstreamed(payload)
        self.builder.choice()
        # "response.output_text.delta" has both, and "response.completed" has only an action.
        subject, _, action = kind.removeprefix("response.").rpartition(".")
        if action == "delta" or action == "added" or not subject:
            self._corrections.apply()  # The run of whole copies is over.
        return self._read_event(payload, subject, action)

    def _read_event(self, payload: JSONObject, subject: str, action: str) -> bool:
        """Returns false for an unknown event about the response as a whole."""
        if subject in _TEXT_EVENTS and (action == "delta" or action == "done"):
            self._read_text(payload, _TEXT_EVENTS[subject], action)
        elif subject == "function_call_arguments":
            self._read_arguments(payload, action)
        elif subject == "output_item":
            self._read_item(payload, action)
        elif subject.endswith("_part"):
            self._read_part(payload)
        elif subject:
            self._read_other(payload, subject, action)
        elif action in _ENVELOPES or action in _ENDINGS:
            self._read_response(object_at(payload, "response"), action)
        else:
            return False
        return True

    def conclude(self) -> None:
        self._corrections.apply()

    def assemble_native(self) -> JSONObject:
        output = self._final_output or [item.native for item in self._items]
        members = {"output": output} if self.builder.has_choices() else {}
        return self.builder.native | members

    def read_usage(self) -> Usage | None:
        return openai_usage(details_at(self.builder.native, "usage"), self.builder.native)

    def _read_unstreamed(self, payload: JSONObject) -> bool:
        """Returns false unless the payload is a whole response, and the first."""
        is_response = isinstance(payload.get("output"), list) or payload.get("object") == "response"
        if self.builder.has_choices() or not is_response:
            return False
        self._read_response(payload, "completed")
        return True

    def _read_part(self, payload: JSONObject) -> None:
        part_type = label_at(object_at(payload, "part"), "type")
        if part_type in PART_TYPES:
            self._read_text(payload, part_type, "part")

    def _find(self, payload: JSONObject, *ids: str) -> OutputItem | None:
        # Compatible servers may omit the index, or change an item's id between events.
        index = index_at(payload, "output_index")
        if index is not None and index in self._by_index:
            return self._by_index[index]
        for id in ids:
            if id in self._by_id:
                return self._by_id[id]
        return self._items[-1] if self._items and index is None else None

    def _item(self, payload: JSONObject, type: str) -> OutputItem:
        """The item that an event names. One that was never announced is opened."""
        id = label_at(payload, "item_id")
        item = self._find(payload, id)
        if item is None or item.type != type:
            item = self._add(payload, {"type": type, "id": id or None})
        return item

    def _add(self, payload: JSONObject, native: JSONObject) -> OutputItem:
        item = OutputItem(self.builder, native, self._items[-1] if self._items else None)
        self._items.append(item)
        index = index_at(payload, "output_index")
        if index is not None:
            self._by_index[index] = item
        for id in (label_at(native, "id"), label_at(native, "call_id")):
            if id:
                self._by_id[id] = item
        return item

    def _read_item(self, payload: JSONObject, action: str) -> None:
        native = object_at(payload, "item")
        item = self._find(payload, label_at(native, "call_id"), label_at(native, "id"))
        index = index_at(payload, "output_index")
        is_placed = index is not None and index in self._by_index
        if item is not None and self._corrections.holds(item):
            self._corrections.apply()  # Whether this is the same item depends on its last copy.
        if item is None or not _is_same(item, native, is_placed, action == "added"):
            item = self._add(payload, native)
            if action == "done":
                item.stop()
        elif action == "done":
            self._corrections.end_item(item, native)
        else:
            item.replace(native)

    def _read_text(self, payload: JSONObject, type: str, action: str) -> None:
        """Read a "delta" of a part, or all its text: when it is "done", or from the "part"."""
        holder, field, kind = PART_TYPES[type]
        is_delta = action == "delta"
        source = object_at(payload, "part") if action == "part" else payload
        text = text_at(source, "delta" if is_delta else field)
        logprobs = objects_at(source, "logprobs") if is_delta else []
        # An empty part would leave a gap among the item's parts, which counts as an edit.
        if not text and not logprobs:
            return
        item = self._item(payload, "reasoning" if kind == "reasoning" else "message")
        block = item.block(type, index_at(payload, f"{holder}_index") or 0)
        if not is_delta:
            self._corrections.end_text(block, text)
            return
        repeat = self._append(payload, item, block)
        for logprob in logprobs:
            item.annotate("logprobs", logprob)
            repeat.logprobs = self.builder.shared.changes.log

    def _append(self, payload: JSONObject, item: OutputItem, block: GrowingBlock) -> Repeat:
        block.append(text_at(payload, "delta"))
        repeat = self.repeat = Repeat(["delta"], block.last_delta, block)
        index = index_at(payload, "output_index")
        if index is not None and self._by_index.get(index) is item:
            repeat.ignored_keys = ["item_id"]  # Copilot sends a new one with each delta.
        return repeat

    def _read_arguments(self, payload: JSONObject, action: str) -> None:
        item = self._item(payload, "function_call")
        call = item.settle_arguments(arguments_at(payload, "arguments") if action == "done" else "")
        call.identify(None, text_at(payload, "name"))
        if action == "done":
            call.stop_arguments()  # It ends with its item, or else with whatever comes next.
        else:
            self._append(payload, item, call)

    def _read_other(self, payload: JSONObject, subject: str, action: str) -> None:
        """Status, annotations, previews, audio, and the deltas of server-side tools."""
        is_loose = payload.get("output_index") is None and payload.get("item_id") is None
        item = None if is_loose else self._find(payload, label_at(payload, "item_id"))
        if action == "delta" and isinstance(payload.get("delta"), str):
            target = self.builder.native if item is None else item.native
            self.builder.extend(target, _ITEM_FIELDS.get(subject, subject), payload["delta"])
        elif item is None:
            self.builder.choice().add_other(f"{subject}.{action}", payload)
            return
        elif payload.get("annotation") is not None:
            item.annotate("annotations", payload["annotation"])
        elif action == "partial_image":
            self.builder.keep(item.native, "result", payload.get("partial_image_b64"))
        self.builder.choice().announce(f"{subject}.{action}", payload)

    def _read_response(self, response: JSONObject, action: str) -> None:
        overlay(self.builder, self.builder.native, response, "output")
        self.builder.is_usage_final = action in _ENDINGS
        if action not in _ENDINGS:
            return
        status = label_at(response, "status") or action
        if output := objects_at(response, "output"):
            self._settle(output, status == "completed")
            self._final_output = output
        if self.builder.native.get("status", "completed") != status:
            self.builder.keep(self.builder.native, "status", status)
        self.builder.choice().finish(status, _finish_reason_of(response, status))
        for item in self._items:
            item.end_parts()
        if status == "failed" or response.get("error"):
            raise provider_error({"error": response.get("error") or "the response failed"})
        self.builder.end()

    def _settle(self, output: list[JSONObject], is_whole: bool) -> None:
        pairs, leftovers = pair_items(self._items, output)
        # All in one revision, since each one sends the text after it again.
        texts: dict[TextBlock, str | None] = {}
        for item in leftovers:
            texts |= dict.fromkeys(item.drop_blocks(list(PART_TYPES)))
        for streamed, native in pairs:
            if streamed is not None:
                texts |= streamed.contradicted_by(native)
        self.builder.choice().revise(texts)
        for streamed, native in pairs:
            if streamed is not None:
                streamed.replace(native)
            item = streamed or self._add({}, native)
            if is_whole:
                item.stop()
            else:
                item.end_parts()


def _finish_reason_of(response: JSONObject, status: str) -> FinishReason:
    if status != "incomplete":
        return finish_reason("completed" if status == "done" else status)
    reason = finish_reason(details_at(response, "incomplete_details").get("reason"))
    return FinishReason.UNFINISHED if reason is FinishReason.OTHER else reason


def _is_same(item: OutputItem, native: JSONObject, is_placed: bool, is_added: bool) -> bool:
    """Whether this is a later copy of the item. Ids may change, and items may share one.

    `is_placed` says that it has the item's `output_index`, and `is_added` that it is announced.
    """
    if label_at(native, "type") != item.type:
        return False
    begins_after_its_end = is_added and item.is_done
    call_id = label_at(native, "call_id")
    if call_id and call_id == item.call_id():
        return is_placed or not begins_after_its_end
    if item.is_done or is_added:
        has_same_id = not call_id and native.get("id") == item.native.get("id")
        return is_placed and has_same_id and not begins_after_its_end
    is_another_call = call_id != "" and item.call_id() != ""
    return is_placed or not is_another_call
