import pytest

from tests.integration.engines.bench import Bench


@pytest.fixture
def bench_on(host, tmp_path, lab):
    """Benches of several engines share one host and one state directory."""
    return lambda engine: Bench(engine, host, tmp_path / "state", lab.enter)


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


@pytest.fixture
def on_docker(docker, bench_on):
    """For what no engine does differently."""
    return bench_on(docker).install()


@pytest.fixture
def on_podman(on_docker, podman, bench_on):
    """Podman on the host of `on_docker`."""
    bench = bench_on(podman)
    bench.write_spec()
    return bench
