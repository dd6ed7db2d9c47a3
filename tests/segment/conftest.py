import pytest

from tests.slides import small_models


@pytest.fixture(autouse=True, scope="module")
def small():
    with small_models():
        yield
