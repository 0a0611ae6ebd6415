"""Libraries are found wherever packages put them, and the spec then finds the same ones."""

import pytest

from tests.simulator import iluvatar, metax, nvidia
from tests.simulator.build import shared_library
from tests.simulator.host import LIBRARIES, SimulatedHost
from tests.support.facts import column, facts_of
from tests.support.modules import run_module
from tests.unit.cdi.rig import VERSION, Rig, mounts


@pytest.mark.parametrize("directory", ["/lib", "/usr/local/lib", "/usr/local/nvidia/lib64", "/opt/cached"])
def test_nvidias_libraries_in_another_directory(tmp_path, directory):
    rig = Rig(tmp_path).install()
    rig.host.write("/etc/ld.so.cache", b"\0/opt/cached/libnvidia-ml.so.1\0")
    rig.host.path(directory).mkdir(parents=True, exist_ok=True)
    for file in rig.host.path(LIBRARIES).iterdir():
        file.rename(rig.host.path(directory) / file.name)

    rig.sync()

    assert mounts(rig.spec())["/usr/lib64/libcuda.so.1"] == rig.outside(f"{directory}/libcuda.so.{VERSION}")


def test_nvml_as_a_plain_file_under_its_short_name(tmp_path):
    rig = Rig(tmp_path).install()
    rig.driver.path.replace(rig.driver.path.with_name("libnvidia-ml.so.1"))

    rig.sync()

    assert mounts(rig.spec())["/usr/lib64/libnvidia-ml.so.1"] == rig.outside(f"{LIBRARIES}/libnvidia-ml.so.1")


def test_a_library_of_another_architecture_does_not_hide_the_right_one(host):
    nvidia.install(host, nvidia.cards(1))
    host.write("/usr/lib/nvidia/libnvidia-ml.so.1", b"\x7fELF\x01" + bytes(100))

    assert column(facts_of(host)["devices"], "state") == ["ready"]


def test_below_another_root_this_machines_library_is_not_used(host, tmp_path):
    (card,) = nvidia.cards(1)
    nvidia.install(host, [card])
    ours = nvidia.install(SimulatedHost(tmp_path / "machine"), nvidia.cards(1, seed="machine"))

    result = run_module("accelerator_facts", {"root": host.root}, env={"LD_LIBRARY_PATH": str(ours.path.parent)})

    assert (column(result["ansible_facts"]["accelerators"]["devices"], "uuid"), ours.calls()) == ([card.uuid], [])


def test_either_name_counts_in_a_system_directory(host):
    content = metax.install(host, metax.cards(1)).path.read_bytes()
    for file in list(host.path("/opt").rglob("libmxsml.so*")):
        file.unlink()
    host.write("/usr/lib/libmxsml.so", content)

    assert column(facts_of(host)["devices"], "state") == ["ready"]


def test_a_dependency_beside_the_library_is_loaded(host):
    library = iluvatar.install(host, iluvatar.cards(1))
    dependency = shared_library("int thunk;", "libixthunk.so")
    library.path.with_name("libixthunk.so").write_bytes(dependency.read_bytes())
    source = '__attribute__((visibility("default"))) int nvmlInit_v2(void) { return 9; }'
    needy = shared_library(source, "libixml.so", "-Wl,--no-as-needed", "-x", "none", str(dependency))
    library.path.write_bytes(needy.read_bytes())

    assert "nvmlInit_v2 returned 9" in facts_of(host)["problems"][0]["message"]
