"""What an assistant's turn says, as one text. It runs for every turn, and so is compiled."""

from .._reply import RefusalPart, TextPart


def join_words(parts: tuple[object, ...]) -> str:
    """The text and the refusals among some parts, with a blank line where one meets the other."""
    pieces: list[str] = []
    was_refusal = False
    for part in parts:
        if isinstance(part, (TextPart, RefusalPart)) and part.text:
            is_refusal = isinstance(part, RefusalPart)
            if pieces and is_refusal != was_refusal:
                pieces.append("\n\n")
            pieces.append(part.text)
            was_refusal = is_refusal
    return "".join(pieces)
