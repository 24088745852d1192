import signal

import pytest


@pytest.fixture(autouse=True, scope="session")
def _temporary_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LAMINA_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True, scope="session")
def _interruptible():
    """A shell starts a background job with SIGINT ignored, which the tests of Ctrl-C would inherit."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
