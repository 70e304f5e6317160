"""What a stream keeps for a `Call` that may take a broken reply up again. See `_breaks.py`."""

from typing import final

from ..._errors import ProviderError, StreamfoldError, TransportError, TruncatedError
from ..._reply import FinishReason
from ...builder import ChoiceBuilder, ReplyBuilder, TextBlock
from ...builder._internal import TokenSeam


@final
class Hold:
    """Has a stream pause where it would fail, or end short, and keeps the reason."""

    def __init__(self, takes_endings: bool) -> None:
        self.fault: StreamfoldError | None = None
        self.has_ending = False
        self._takes_endings = takes_endings

    def take_fault(self, error: BaseException) -> bool:
        """A drop or a provider's error. Another request would not mend any other fault."""
        if isinstance(error, (ProviderError, TransportError)) or type(error) is TruncatedError:
            self.fault = error
        return self.fault is not None

    def take_ending(self, builder: ReplyBuilder) -> bool:
        if self._takes_endings:
            short = (FinishReason.LENGTH, FinishReason.ERROR, FinishReason.OTHER)
            self.has_ending = any(choice.finish_reason in short for choice in builder.choices())
        return self.has_ending

    def clear(self) -> None:
        self.fault = None
        self.has_ending = False


@final
class Checkpoint:
    """The newest continuation token, and how far the reply had come when it was given."""

    def __init__(self) -> None:
        self.token: str | None = None
        self.whole_calls = 0
        """How many calls had ended. The model would write any later one again."""
        self._blocks = 0
        self._last_size = 0

    def update(self, builder: ReplyBuilder) -> None:
        """Call it after each payload."""
        if not builder.has_choices():
            return
        choice = builder.first_choice()
        token = choice.continuation_token
        if token is None:
            return
        if token == self.token and choice.finish_reason is not FinishReason.CONTINUATION:
            return  # However often it is repeated, it names the place where it first came.
        if choice.finish_reason is FinishReason.UNFINISHED:
            return  # The token of a paused turn names a container, and no place in the reply.
        self.token = token
        self.whole_calls = len(builder.shared.whole_calls)
        self._blocks = len(choice.blocks)
        last = choice.last_text_block()
        self._last_size = 0 if last is None else _size_as_written(last)

    def text_since(self, choice: ChoiceBuilder) -> str | None:
        """What the last block has gained since, or `None` if other blocks have come too."""
        if len(choice.blocks) != self._blocks:
            return None
        last = choice.last_text_block()
        return "" if last is None else last.render()[self._last_size :]


def _size_as_written(block: TextBlock) -> int:
    """A response that goes on from an older token may not have caught up with what was shown."""
    seam = block.seam
    return block.size() - (seam.unconfirmed() if isinstance(seam, TokenSeam) else 0)
