import os
import ssl

import pytest
import trustme

from .harness import ADAPTERS, chat_model
from .server import Server


@pytest.fixture(autouse=True)
def bare_environment(monkeypatch):
    """No real key, proxy or AWS profile reaches a test, and botocore looks no further."""
    for name in list(os.environ):
        if name.startswith(("AWS_", "OPENAI_", "ANTHROPIC_", "GOOGLE_")) or name.upper().endswith(
            "_PROXY"
        ):
            monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
        monkeypatch.setenv(name, os.devnull)


@pytest.fixture(params=ADAPTERS)
def adapter(request):
    return ADAPTERS[request.param]


@pytest.fixture
def server():
    with Server() as server:
        yield server


@pytest.fixture
def model(server):
    return chat_model(server)


@pytest.fixture
def authority(tmp_path, monkeypatch):
    """The only certificate authority that clients trust."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    return authority


@pytest.fixture
def tls(authority):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1", "model.invalid").configure_cert(context)
    return context


@pytest.fixture
def tls_server(tls):
    with Server(tls) as server:
        yield server
