import pytest

pytest.register_assert_rewrite("equivalence", "support")

from support import SAMPLES  # noqa: E402


@pytest.fixture(params=SAMPLES, ids=lambda path: path.stem)
def sample(request):
    """The path of each model in models/."""
    return request.param
