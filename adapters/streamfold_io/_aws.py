"""Signs Bedrock requests with SigV4, through botocore."""

import functools
import importlib.util
import os
import threading
from typing import Any

from streamfold import MisuseError, Request, TransportError

_lookup_lock = threading.Lock()


class Signer:
    """Making one is cheap. Signing imports botocore and looks up credentials, so it blocks."""

    def __init__(self, region: str) -> None:
        if importlib.util.find_spec("botocore") is None:
            raise MisuseError(
                "Bedrock needs either a key in AWS_BEARER_TOKEN_BEDROCK, or botocore to sign with "
                "your AWS credentials: pip install 'streamfold[bedrock]'"
            )
        self._region = region

    def sign(self, request: Request) -> dict[str, str]:
        """The headers to add. They carry the time, so each attempt needs its own."""
        from botocore.auth import SigV4Auth  # type: ignore[import-untyped]
        from botocore.awsrequest import AWSRequest  # type: ignore[import-untyped]

        signed = AWSRequest("POST", request.url, data=request.body)
        SigV4Auth(_current_credentials(), "bedrock", self._region).add_auth(signed)
        return dict(signed.headers.items())


def _current_credentials() -> Any:
    from botocore import exceptions  # type: ignore[import-untyped]

    settings = frozenset(item for item in os.environ.items() if item[0].startswith("AWS_"))
    try:
        with _lookup_lock:
            credentials = _find_credentials(settings)
        return credentials.get_frozen_credentials()
    except (exceptions.ConnectionError, exceptions.HTTPClientError) as error:
        raise TransportError(f"could not fetch AWS credentials: {error}") from error
    except (exceptions.BotoCoreError, exceptions.ClientError) as error:
        raise MisuseError(f"could not load AWS credentials: {error}") from error


@functools.lru_cache(maxsize=1)
def _find_credentials(settings: frozenset[tuple[str, str]]) -> Any:
    """A lookup is slow, and its result renews itself. It is kept until the `settings` change."""
    from botocore.session import Session  # type: ignore[import-untyped]

    credentials = Session().get_credentials()
    if credentials is None:
        raise MisuseError(
            "no credentials for Bedrock: set AWS_BEARER_TOKEN_BEDROCK, or AWS_ACCESS_KEY_ID and "
            "AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"
        )
    return credentials
