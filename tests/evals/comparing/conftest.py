from tests.evals.live.conftest import lab  # noqa: F401
