"""Credentials that a cloud's own library finds and renews: AWS's and Google's.

Using them imports that library and may wait for the network, so async code does it in a thread.
A lookup is slow, and its result renews itself. It is kept until the cloud's variables change.
"""

import functools
import importlib.util
import os
import threading
from collections.abc import Callable
from typing import Any, TypeAlias

from streamfold import MisuseError, Model, TransportError

Signer: TypeAlias = Callable[[str, bytes], dict[str, str]]
"""Gives the headers to add, from a URL and a body. They expire, so each attempt needs its own."""

_aws_lock = threading.Lock()
_google_lock = threading.Lock()


def choose_signer(model: Model) -> Signer | None:
    """`None` if the request has all that it needs. Raises `MisuseError` for a missing extra."""
    if model.credentials == "aws":
        if not _is_installed("botocore"):
            raise MisuseError(
                "Bedrock needs either a key in AWS_BEARER_TOKEN_BEDROCK, or botocore to sign with "
                "your AWS credentials: pip install 'streamfold[bedrock]'"
            )
        return functools.partial(_sign_for_aws, model.aws_region)
    if model.credentials == "google":
        if not (_is_installed("google.auth") and _is_installed("requests")):
            raise MisuseError(
                "Vertex AI needs google-auth to use your Google credentials: "
                "pip install 'streamfold[vertex]'"
            )
        return _sign_for_google
    return None


def _is_installed(module: str) -> bool:
    try:
        return importlib.util.find_spec(module) is not None
    except ModuleNotFoundError:  # Its parent is missing too.
        return False


def _settings(*prefixes: str) -> frozenset[tuple[str, str]]:
    return frozenset(item for item in os.environ.items() if item[0].startswith(prefixes))


def _sign_for_aws(region: str | None, url: str, body: bytes) -> dict[str, str]:
    from botocore import exceptions  # type: ignore[import-untyped]
    from botocore.auth import SigV4Auth  # type: ignore[import-untyped]
    from botocore.awsrequest import AWSRequest  # type: ignore[import-untyped]

    try:
        with _aws_lock:
            credentials = _find_aws_credentials(_settings("AWS_"))
        current = credentials.get_frozen_credentials()
    except (exceptions.ConnectionError, exceptions.HTTPClientError) as error:
        raise TransportError(f"could not fetch AWS credentials: {error}") from error
    except (exceptions.BotoCoreError, exceptions.ClientError) as error:
        raise MisuseError(f"could not load AWS credentials: {error}") from error
    signed = AWSRequest("POST", url, data=body)
    SigV4Auth(current, "bedrock", region).add_auth(signed)
    return dict(signed.headers.items())


@functools.lru_cache(maxsize=1)
def _find_aws_credentials(settings: object) -> Any:
    from botocore.session import Session  # type: ignore[import-untyped]

    credentials = Session().get_credentials()
    if credentials is None:
        raise MisuseError(
            "no credentials for Bedrock: set AWS_BEARER_TOKEN_BEDROCK, or AWS_ACCESS_KEY_ID and "
            "AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"
        )
    return credentials


def _sign_for_google(url: str, body: bytes) -> dict[str, str]:
    from google.auth import exceptions
    from google.auth.transport.requests import Request

    headers: dict[str, str] = {}
    try:
        with _google_lock:  # Streams that start together then share one refresh.
            credentials = _find_google_credentials(_settings("GOOGLE_", "CLOUDSDK_"))
            if not credentials.valid:
                credentials.refresh(Request())
            credentials.apply(headers)
    except exceptions.GoogleAuthError as error:
        if error.retryable or isinstance(error, exceptions.TransportError):
            raise TransportError(f"could not fetch Google credentials: {error}") from error
        raise MisuseError(
            "could not load Google credentials; set GOOGLE_APPLICATION_CREDENTIALS, or run "
            f"'gcloud auth application-default login': {error}"
        ) from error
    return headers


@functools.lru_cache(maxsize=1)
def _find_google_credentials(settings: object) -> Any:
    import google.auth

    return google.auth.default(scopes=["https://www.googleapis.com/auth/cloud-platform"])[0]
