import pytest

from docs.examples.live_form.app import create_app
from tests.adapters.conftest import bare_environment, server  # noqa: F401
from tests.asgi.servers import serve

from .harness import GatedModel, chromium


# Not for the whole session: while playwright runs, no other event loop can start in this thread.
@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def model():
    return GatedModel()


@pytest.fixture
def url(model):
    with serve(create_app(model, "Gated by a test")) as url:
        yield url


@pytest.fixture
def tab(browser, url):
    """A blank tab. The test fails if a script in it throws, or if it asks another host."""
    errors, requests = [], []
    with browser.new_context() as context:
        tab = context.new_page()
        tab.on("pageerror", lambda error: errors.append(error))
        tab.on("request", lambda request: requests.append(request.url))
        yield tab
    assert errors == []
    assert [each for each in requests if not each.startswith("http://127.0.0.1:")] == []


@pytest.fixture
def page(tab, url):
    """The form, just after its button was pressed."""
    tab.goto(url)
    tab.get_by_role("button", name="Write").click()
    return tab
