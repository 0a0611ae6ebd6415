"""etcd and a Kubernetes API server with RBAC on. No controller runs, so objects stay as tests write them."""

import contextlib
import http.client
import json
import secrets
import signal
import ssl
import urllib.parse

from tests.lab import processes, software
from tests.lab.errors import LabError, require
from tests.lab.processes import wait_for
from tests.lab.relay import Relay


class ApiError(LabError):
    def __init__(self, status, message):
        super().__init__(f"{status}: {message}")
        self.status = status


def flags(settings):
    return [f"--{name}={value}" for name, value in settings.items()]


class ApiServer:
    """`host` is the same URL inside the lab and outside."""

    def __init__(self, sandbox, name="api-server"):
        self._sandbox = sandbox
        self._programs = software.bundle("kubernetes") / "bin"
        self.name = name
        self.directory = sandbox.subdirectory(name)
        self.port = Relay(sandbox).port
        self.host = f"https://127.0.0.1:{self.port}"
        self.address = sandbox.new_bridge()[1]
        self.token = secrets.token_hex(16)
        self.ca_cert = self.directory / "server.crt"
        self._key = self.directory / "server.key"
        self._write_credentials()
        self.kubeconfig = self.write_kubeconfig(self.directory / "kubeconfig", self.token)
        self._tls = ssl.create_default_context(cafile=self.ca_cert)
        self._etcd_url = f"http://127.0.0.1:{sandbox.free_port()}"
        self._etcd = self._start_etcd()
        self._server = None
        self.start_api_server()

    def _write_credentials(self):
        # One self-signed key serves as authority, server certificate and signer of tokens.
        processes.run(
            *(require("openssl", "make the API server's certificate"), "req", "-x509", "-nodes", "-days", "30"),
            *("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-subj", "/CN=lab"),
            *("-addext", f"subjectAltName=DNS:localhost,IP:127.0.0.1,IP:{self.address}"),
            *("-keyout", self._key, "-out", self.ca_cert),
        )
        (self.directory / "tokens.csv").touch(0o600)
        (self.directory / "tokens.csv").write_text(f"{self.token},admin,admin,system:masters\n")

    def write_kubeconfig(self, path, token, namespace=None):
        context = {"cluster": "lab", "user": "lab", **({"namespace": namespace} if namespace else {})}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "lab", "cluster": {"server": self.host, "certificate-authority": str(self.ca_cert)}}],
            "users": [{"name": "lab", "user": {"token": token}}],
            "contexts": [{"name": "lab", "context": context}],
            "current-context": "lab",
        }
        path.touch(0o600)
        path.write_text(json.dumps(config))
        return path

    def _spawn(self, program, settings):
        return self._sandbox.spawn(f"{self.name}-{program}", self._programs / program, *flags(settings))

    def _start_etcd(self):
        peer = f"http://127.0.0.1:{self._sandbox.free_port()}"
        settings = {
            "data-dir": self._sandbox.data / self.name / "etcd",
            "listen-client-urls": self._etcd_url,
            "advertise-client-urls": self._etcd_url,
            "listen-peer-urls": peer,
            "initial-advertise-peer-urls": peer,
            "initial-cluster": f"default={peer}",
            "log-level": "warn",
        }
        return self._spawn("etcd", settings)

    def _server_settings(self):
        return {
            "etcd-servers": self._etcd_url,
            "secure-port": self.port,
            "advertise-address": self.address,
            "tls-cert-file": self.ca_cert,
            "tls-private-key-file": self._key,
            "token-auth-file": self.directory / "tokens.csv",
            "authorization-mode": "RBAC",
            "service-account-issuer": "https://kubernetes.default.svc",
            "service-account-key-file": self.ca_cert,
            "service-account-signing-key-file": self._key,
            "service-cluster-ip-range": "10.201.0.0/24",
            "endpoint-reconciler-type": "none",
            "kubelet-preferred-address-types": "InternalIP",
            "allow-privileged": "true",
            # These two wait for controllers: one to make each default ServiceAccount, one to lift each Node's taint.
            "disable-admission-plugins": "ServiceAccount,TaintNodesByCondition",
        }

    def start_api_server(self):
        if self._server and self._server.alive:
            return
        self._server = self._spawn("kube-apiserver", self._server_settings())
        wait_for(
            lambda: self.get("/readyz") and self.get("/api/v1/namespaces/default"),
            "the API server",
            daemons=[self._etcd, self._server],
        )

    def stop_api_server(self):
        """End it at once, dropping every connection."""
        self._server.stop(signal.SIGKILL)

    def restart_api_server(self):
        self.stop_api_server()
        self.start_api_server()

    def kubectl(self, *arguments, **options):
        settings = flags({"kubeconfig": self.kubeconfig, "cache-dir": self.directory / "kubectl"})
        return processes.run(self._programs / "kubectl", *settings, *arguments, **options)

    def request(self, method, path, body=None, token=None, content_type=None):
        """The answer, parsed if it is JSON. PATCH is a merge patch unless told otherwise. Raises ApiError."""
        content_type = content_type or ("application/merge-patch+json" if method == "PATCH" else "application/json")
        headers = {"Authorization": f"Bearer {token or self.token}", "Content-Type": content_type}
        connection = http.client.HTTPSConnection("127.0.0.1", self.port, context=self._tls, timeout=90)
        with contextlib.closing(connection):
            connection.request(method, path, None if body is None else json.dumps(body), headers)
            response = connection.getresponse()
            text = response.read().decode()
        if response.status >= 300:
            raise ApiError(response.status, f"{method} {path}: {text}")
        return json.loads(text) if "json" in response.getheader("Content-Type", "") else text

    def get(self, path):
        """What is at that path, or None if the server refuses or has nothing there. Made for `wait_for`."""
        try:
            return self.request("GET", path)
        except ApiError:
            return None

    def path_of(self, resource):
        """The URL path of an object, from its apiVersion, kind and metadata."""
        group = "/api/v1" if resource["apiVersion"] == "v1" else f"/apis/{resource['apiVersion']}"

        def described():
            kinds = (self.get(group) or {}).get("resources", [])
            return next((kind for kind in kinds if kind["kind"] == resource["kind"] and "/" not in kind["name"]), None)

        kind = wait_for(described, f"the API server to know {resource['kind']}", timeout=30)
        metadata = resource["metadata"]
        scope = f"/namespaces/{metadata.get('namespace', 'default')}" if kind["namespaced"] else ""
        return f"{group}{scope}/{kind['name']}/{urllib.parse.quote(metadata['name'])}"

    def apply(self, *resources):
        """Create or update objects by server-side apply, and return them as stored."""
        query, content_type = "?fieldManager=lab&force=true", "application/apply-patch+yaml"
        return [
            self.request("PATCH", self.path_of(item) + query, item, content_type=content_type) for item in resources
        ]

    def token_for(self, rbac):
        """Apply a ServiceAccount with its roles and bindings, and return a token once they are in force."""
        self.apply(*rbac)
        (account,) = (resource for resource in rbac if resource["kind"] == "ServiceAccount")
        token = self.request("POST", f"{self.path_of(account)}/token", {"spec": {}})["status"]["token"]
        self._wait_for_authorizer()
        return token

    def _wait_for_authorizer(self):
        # The authorizer learns of each kind of object in order, so once it knows a later grant it knows ours.
        name = f"lab-{secrets.token_hex(4)}"
        rules = [{"apiGroups": ["lab"], "resources": ["markers"], "verbs": ["get"]}]
        common = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": name}}
        attributes = {"group": "lab", "resource": "markers", "verb": "get", "namespace": "default"}
        for kind in ("Role", "ClusterRole"):
            user = f"{name}-{kind}"
            binding = {"roleRef": {"kind": kind, "name": name}, "subjects": [{"kind": "User", "name": user}]}
            grant = [{**common, "kind": kind, "rules": rules}, {**common, "kind": f"{kind}Binding", **binding}]
            self.apply(*grant)
            wait_for(lambda user=user: self._allows({"user": user, "resourceAttributes": attributes}), "a new role")
            for resource in grant:
                self.request("DELETE", self.path_of(resource))

    def _allows(self, question):
        review = self.request("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", {"spec": question})
        return review["status"]["allowed"]

    @contextlib.contextmanager
    def namespace(self):
        """A new namespace. Its workloads go when the block ends."""
        name = f"test-{secrets.token_hex(4)}"
        self.apply(
            {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}},
            {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default", "namespace": name}},
        )
        try:
            yield name
        finally:
            self.start_api_server()
            self._remove_namespace(name)

    def _remove_namespace(self, name):
        # Once it is terminating, no controller can put a Pod back. Pods go at once, to free their GPUs.
        if self.get(f"/api/v1/namespaces/{name}"):
            self.request("DELETE", f"/api/v1/namespaces/{name}")
            self.request("DELETE", f"/api/v1/namespaces/{name}/pods", {"gracePeriodSeconds": 0})
