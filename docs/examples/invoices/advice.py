"""What the page says of a failure. Without this, it would get the name of an error class."""

from streamfold import (
    ProviderError,
    RefusalError,
    SchemaValidationError,
    TokenLimitError,
    TransportError,
    TruncatedError,
)


def advise(error: BaseException) -> str:
    match error:
        case SchemaValidationError():
            return "The model found no whole invoice that adds up. Check the text, then try again."
        case ProviderError(kind="rate-limit" | "overloaded"):
            return "The model is busy. Wait a moment, then try again."
        case ProviderError(kind="context-length") | TokenLimitError():
            return "That is too long for the model. Try a shorter text."
        case RefusalError():
            return "The model would not read that text."
        case TruncatedError():
            return "The model stopped before it had finished. Try again."
        case TransportError():
            return "The model can't be reached. Try again in a minute."
    return "Something went wrong on the server. Try again later, or tell whoever runs it."
