import pytest

from tests.integration.engines.bench import Bench


@pytest.fixture
def bench_on(host, tmp_path):
    """Benches of several engines share one host and one state directory."""
    return lambda engine: Bench(engine, host, tmp_path / "state")


@pytest.fixture
def bare(engine, bench_on):
    """Docker and Podman, with no card and no spec."""
    return bench_on(engine)


@pytest.fixture
def bench(bare):
    """Docker and Podman, with four cards."""
    return bare.install()


@pytest.fixture
def any_bench(any_engine, bench_on):
    """Both releases of each, with four cards."""
    return bench_on(any_engine).install()
