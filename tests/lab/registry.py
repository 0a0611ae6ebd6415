"""An image registry on the lab's loopback, behind a password."""

import base64
import gzip
import http.client
import json

from tests.lab import images, software
from tests.lab.errors import LabError
from tests.lab.processes import wait_for

PORT = 5000
ADDRESS = f"127.0.0.1:{PORT}"
PASSWORD_HASH = "$2b$04$4VoEq6lWd67B4k39Hp50muSC7TfsbPQ7bZmX1NuK6H2ofwXDqC3ye"
MANIFEST_TYPE = "application/vnd.docker.distribution.manifest.v2+json"
CONFIG_TYPE = "application/vnd.docker.container.image.v1+json"
LAYER_TYPE = "application/vnd.docker.image.rootfs.diff.tar.gzip"


class Registry:
    address = ADDRESS
    username = "robot"
    password = "lab-Pa55:w0rd"

    def __init__(self, sandbox):
        self._sandbox = sandbox
        directory = sandbox.subdirectory("registry")
        (directory / "htpasswd").write_text(f"{self.username}:{PASSWORD_HASH}\n")
        settings = {
            "version": "0.1",
            "storage": {"filesystem": {"rootdirectory": str(sandbox.data / "registry")}},
            "http": {"addr": ADDRESS, "relativeurls": True},
            "auth": {"htpasswd": {"realm": "lab", "path": str(directory / "htpasswd")}},
        }
        (directory / "config.yml").write_text(json.dumps(settings))
        program = software.bundle("registry") / "usr/bin/docker-registry"
        self.daemon = sandbox.spawn("registry", program, "serve", directory / "config.yml")
        wait_for(lambda: sandbox.listens(PORT), "the registry", daemons=[self.daemon])

    def push(self, name, files=None, settings=None):
        """Publish busybox as `repository:tag`, with the additions of `images.busybox`. Returns the full reference."""
        repository, _, tag = name.partition(":")
        image = images.busybox(files, settings)
        manifest = {
            "schemaVersion": 2,
            "mediaType": MANIFEST_TYPE,
            "config": self._upload(repository, image.config, CONFIG_TYPE),
            "layers": [self._upload(repository, gzip.compress(tar, 1, mtime=0), LAYER_TYPE) for tar in image.layers],
        }
        self._request("PUT", f"/v2/{repository}/manifests/{tag or 'latest'}", json.dumps(manifest), MANIFEST_TYPE)
        return f"{ADDRESS}/{name}"

    def _upload(self, repository, content, media_type):
        location = self._request("POST", f"/v2/{repository}/blobs/uploads/").getheader("Location")
        self._request("PUT", f"{location}&digest={images.digest(content)}", content)
        return {"mediaType": media_type, "size": len(content), "digest": images.digest(content)}

    def _request(self, method, path, body=None, media_type="application/octet-stream"):
        credentials = base64.b64encode(f"{self.username}:{self.password}".encode()).decode()
        headers = {"Authorization": f"Basic {credentials}", "Content-Type": media_type}
        connection = http.client.HTTPConnection(ADDRESS)
        with self._sandbox.connect(PORT) as connection.sock:
            connection.request(method, path, body, headers)
            response = connection.getresponse()
            answer = response.read()
        if response.status >= 300:
            raise LabError(f"the registry answered {method} {path} with {response.status}: {answer!r}")
        return response
