from tests.adapters.conftest import bare_environment, server  # noqa: F401
