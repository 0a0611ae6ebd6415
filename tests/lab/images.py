"""The lab's container images, built from local files. Their names point at loopback, so a pull goes nowhere else."""

import functools
import hashlib
import io
import json
import platform
import re
import tarfile
from dataclasses import dataclass
from pathlib import Path

from tests.lab import software
from tests.lab.errors import require
from tests.lab.processes import run

BUSYBOX = "localhost/busybox:1"
GLIBC = "localhost/glibc:1"
PAUSE = "localhost/pause:1"
# Bounded, so that a memory limit that is not applied fails a test and spares the machine.
HOG = "exec dd if=/dev/zero of=/dev/null bs=256M count=1"

PROBE_SOURCE = Path(__file__).with_name("gpu_probe.c")
ARCHITECTURE = {"x86_64": "amd64", "aarch64": "arm64"}.get(platform.machine())


def digest(content):
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


@dataclass
class Image:
    layers: list
    settings: dict

    @property
    def config(self):
        return json.dumps(
            {
                "architecture": ARCHITECTURE,
                "os": "linux",
                "created": "2020-01-01T00:00:00Z",
                "config": {"Env": ["PATH=/usr/bin:/bin"], **self.settings},
                "rootfs": {"type": "layers", "diff_ids": [digest(layer) for layer in self.layers]},
                "history": [{"created": "2020-01-01T00:00:00Z"} for _ in self.layers],
            }
        ).encode()


def busybox(files=None, settings=None):
    """Busybox, with more files (text or bytes by path) and image settings such as Cmd, Entrypoint or Env."""
    return Image([_busybox_layer(), *([_tar(files)] if files else [])], {"Cmd": ["sh"], **(settings or {})})


def glibc():
    """Busybox, this machine's C library with no ld.so.cache, and gpu-probe."""
    probe = software.cached("gpu-probe", PROBE_SOURCE.read_text(), _compile_probe) / "gpu-probe"
    files = {"/usr/bin/gpu-probe": probe.read_bytes()}
    for library in re.findall(r"(/\S+) \(0x", run("ldd", probe).stdout):
        files[f"/usr{library.removeprefix('/usr')}"] = Path(library).read_bytes()
    layer = _tar(files, links={"lib": "usr/lib", "lib64": "usr/lib64"})
    return Image([_busybox_layer(), layer], {"Cmd": ["gpu-probe"]})


def write_archive(path, images):
    """Write images, by name, as `docker save` would. Docker, Podman and containerd all load that."""
    files, manifest = {}, []
    for name, image in images.items():
        config = f"{digest(image.config)[7:]}.json"
        layers = [f"{digest(layer)[7:]}.tar" for layer in image.layers]
        files.update({config: image.config, **dict(zip(layers, image.layers))})
        manifest.append({"Config": config, "RepoTags": [name], "Layers": layers})
    path.write_bytes(_tar({**files, "manifest.json": json.dumps(manifest)}))
    path.chmod(0o644)
    return path


def _compile_probe(directory):
    compiler = require("cc", "build the program in its glibc image")
    directory.mkdir()
    run(compiler, "-O1", "-o", directory / "gpu-probe", PROBE_SOURCE, "-ldl")


@functools.cache
def _busybox_layer():
    program = software.bundle("busybox") / "bin/busybox"
    links = {f"bin/{name}": "busybox" for name in run(program, "--list").stdout.split() if name != "busybox"}
    files = {
        "/bin/busybox": program.read_bytes(),
        "/etc/passwd": "root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n",
        "/etc/group": "root:x:0:\nnogroup:x:65534:\n",
    }
    return _tar(files, links, directories={"tmp": 0o1777, "root": 0o700})


def _tar(files, links=None, directories=None):
    files = {str(name).lstrip("/"): data.encode() if isinstance(data, str) else data for name, data in files.items()}
    parents = {str(parent): 0o755 for name in files for parent in Path(name).parents if parent.name}
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, mode in sorted({**parents, **(directories or {})}.items()):
            archive.addfile(_member(name, type=tarfile.DIRTYPE, mode=mode))
        for name, data in files.items():
            archive.addfile(_member(name, size=len(data), mode=0o755), io.BytesIO(data))
        for name, target in (links or {}).items():
            archive.addfile(_member(name, type=tarfile.SYMTYPE, linkname=target))
    return buffer.getvalue()


def _member(name, **attributes):
    member = tarfile.TarInfo(name)
    for attribute, value in attributes.items():
        setattr(member, attribute, value)
    return member
