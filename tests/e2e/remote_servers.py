"""MinIO and nginx, started once a session in a network namespace that has only loopback.

The `remote` fixture is the only way to them. It moves the test's thread into that namespace, and so
every process and thread that the test starts. The mount namespace is unchanged, so FUSE works.
"""

import contextlib
import ctypes
import hashlib
import hmac
import http.client
import io
import itertools
import os
import socket
import subprocess
import tarfile
import time
import urllib.parse
from xml.etree import ElementTree

import pytest
from fault_proxy import FaultProxy
from harness import cannot_run, need, wait_until

CLONE_NEWNET = 0x40000000
ACCESS_KEY_ID = "TESTACCESSKEYID"
SECRET_ACCESS_KEY = "test+secret/access+key"
REGION = "eu-west-1"
# The namespace is private, so fixed ports are free.
S3_PORT, S3_TLS_PORT, HTTP_PORT, HTTPS_PORT = 9000, 9443, 8080, 8443
START_SECONDS = 90
# With no option, `cat` first checks whether an S3 input is an output directory, which would add a
# request and a credential lookup to those that a test counts.
CAT_INPUT = ("cat", "-n", 1)
NGINX_CONFIG = f"""
daemon off;
master_process off;
pid nginx.pid;
events {{ worker_connections 1000; }}
http {{
    access_log off;
    client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
    uwsgi_temp_path temp; scgi_temp_path temp;
    ssl_certificate server.pem;
    ssl_certificate_key server.key;
    server {{
        listen 127.0.0.1:{HTTP_PORT};
        listen 127.0.0.1:{HTTPS_PORT} ssl;
        root www;
    }}
    server {{
        listen 127.0.0.1:{S3_TLS_PORT} ssl;
        client_max_body_size 0;
        location / {{
            proxy_pass http://127.0.0.1:{S3_PORT};
            proxy_set_header Host $http_host;
            proxy_buffering off;
        }}
    }}
}}
"""
bucket_numbers = itertools.count()


def call_libc(name, *arguments):
    if getattr(ctypes.CDLL(None, use_errno=True), name)(*arguments) != 0:
        cannot_run(f"a network namespace needs root: {name}: {os.strerror(ctypes.get_errno())}")


@contextlib.contextmanager
def enter_network_namespace(namespace=None):
    """Moves this thread to the open file `namespace`, or to a new namespace."""
    with open("/proc/thread-self/ns/net") as original:
        if namespace:
            call_libc("setns", namespace.fileno(), CLONE_NEWNET)
        else:
            call_libc("unshare", CLONE_NEWNET)
        try:
            subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
            links = subprocess.check_output(["ip", "-brief", "link", "show", "up"], text=True)
            assert [line.split()[0] for line in links.splitlines()] == ["lo"]
            yield
        finally:
            call_libc("setns", original.fileno(), CLONE_NEWNET)


def create_certificates(directory):
    """Writes ca.pem, and server.pem for 127.0.0.1 alone."""
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    authority = "-subj /CN=test-ca -keyout ca.key -out ca.pem"
    server = (
        "-subj /CN=test-server -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key "
        "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    )
    for arguments in (authority, server):
        words = f"{command} {arguments}".split()
        subprocess.run(words, cwd=directory, check=True, capture_output=True)


def send_s3_request(method, path, query=None, body=b"", headers=None, service="s3"):
    """Sends a signed request straight to MinIO. Returns the status and the body."""
    timestamp = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    body_hash = hashlib.sha256(body).hexdigest()
    headers = {
        "host": f"127.0.0.1:{S3_PORT}",
        "x-amz-content-sha256": body_hash,
        "x-amz-date": timestamp,
        **(headers or {}),
    }
    path = urllib.parse.quote(path)
    query = urllib.parse.urlencode(sorted((query or {}).items()), quote_via=urllib.parse.quote)
    names = ";".join(sorted(headers))
    lines = "".join(f"{name}:{headers[name]}\n" for name in sorted(headers))
    canonical = f"{method}\n{path}\n{query}\n{lines}\n{names}\n{body_hash}"
    scope = f"{timestamp[:8]}/{REGION}/{service}/aws4_request"
    digest = hashlib.sha256(canonical.encode()).hexdigest()
    key = f"AWS4{SECRET_ACCESS_KEY}".encode()
    for text in (*scope.split("/"), f"AWS4-HMAC-SHA256\n{timestamp}\n{scope}\n{digest}"):
        key = hmac.digest(key, text.encode(), "sha256")
    headers["authorization"] = (
        f"AWS4-HMAC-SHA256 Credential={ACCESS_KEY_ID}/{scope}, SignedHeaders={names}, "
        f"Signature={key.hex()}"
    )
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", S3_PORT)) as connection:
        connection.request(method, f"{path}?{query}" if query else path, body, headers)
        response = connection.getresponse()
        return response.status, response.read()


def are_servers_ready():
    try:
        socket.create_connection(("127.0.0.1", S3_TLS_PORT)).close()
        return send_s3_request("PUT", "/ready")[0] in (200, 409)
    except OSError:
        return False


@pytest.fixture(scope="session")
def remote_servers(tmp_path_factory):
    """Yields the servers' directory and namespace."""
    need("minio", "nginx", "openssl", "ip")
    directory = tmp_path_factory.mktemp("servers")
    create_certificates(directory)
    (directory / "nginx.conf").write_text(NGINX_CONFIG)
    environment = {
        "PATH": os.environ["PATH"],
        "HOME": str(directory),
        "MINIO_ROOT_USER": ACCESS_KEY_ID,
        "MINIO_ROOT_PASSWORD": SECRET_ACCESS_KEY,
        "MINIO_SITE_REGION": REGION,
        "MINIO_BROWSER": "off",
        "MINIO_UPDATE": "off",
        "MINIO_CI_CD": "on",
    }
    commands = (
        ["minio", "server", "--quiet", "--address", f"127.0.0.1:{S3_PORT}", "data"],
        ["nginx", "-p", directory, "-c", "nginx.conf", "-e", "stderr"],
    )
    with contextlib.ExitStack() as stack:
        log = stack.enter_context(open(directory / "servers.log", "wb"))
        with enter_network_namespace():
            namespace = stack.enter_context(open("/proc/thread-self/ns/net"))
            for command in commands:
                server = subprocess.Popen(
                    ["setpriv", "--pdeathsig", "KILL", *command],
                    cwd=directory,
                    env=environment,
                    stdout=log,
                    stderr=log,
                )
                stack.callback(server.wait)
                stack.callback(server.kill)
            is_ready = wait_until(are_servers_ready, START_SECONDS)
            assert is_ready, (directory / "servers.log").read_text()
        yield directory, namespace


class Remote:
    """One test's empty bucket, at `s3_url`, and empty web directory, at `http_url` and `https_url`.
    The URLs have no final slash."""

    s3_tls_endpoint = f"https://127.0.0.1:{S3_TLS_PORT}"

    def __init__(self, directory, environment):
        self.bucket = f"bucket-{next(bucket_numbers)}"
        self.s3_url = f"s3://{self.bucket}"
        self.http_url = f"http://127.0.0.1:{HTTP_PORT}/{self.bucket}"
        self.https_url = f"https://127.0.0.1:{HTTPS_PORT}/{self.bucket}"
        self.web_directory = directory / "www" / self.bucket
        self.web_directory.mkdir(parents=True)
        self.proxies = []
        self._environment = environment
        self.send_request("PUT")

    def send_request(self, method, key="", **options):
        """Sends a request about the bucket or a key, expects success, and returns the body."""
        status, body = send_s3_request(method, f"/{self.bucket}/{key}", **options)
        assert status < 300, body
        return body

    def put_object(self, key, data, headers=None):
        """Returns the object's URL."""
        self.send_request("PUT", key, body=data, headers=headers)
        return f"{self.s3_url}/{key}"

    def put_objects(self, objects):
        """Stores a dict from key to data in one request, as a tar that MinIO extracts."""
        archive = io.BytesIO()
        with tarfile.open(fileobj=archive, mode="w") as tar:
            for key, data in objects.items():
                member = tarfile.TarInfo(key)
                member.size, member.mtime = len(data), int(time.time())
                tar.addfile(member, io.BytesIO(data))
        self.put_object("a.tar", archive.getvalue(), {"x-amz-meta-snowball-auto-extract": "true"})

    def get_object(self, key):
        return self.send_request("GET", key)

    def delete_object(self, key):
        self.send_request("DELETE", key)

    def list_keys(self, prefix=""):
        """Returns the first 1,000 keys that start with `prefix`."""
        body = self.send_request("GET", query={"list-type": "2", "prefix": prefix})
        return [key.text for key in ElementTree.fromstring(body).iterfind("{*}Contents/{*}Key")]

    def start_proxy(self, upstream_port=None):
        """Without `upstream_port`, it is a mock server that answers only as injected."""
        self.proxies.append(FaultProxy(upstream_port))
        return self.proxies[-1]

    def start_s3_proxy(self):
        """Starts a proxy for MinIO, and makes it the program's endpoint."""
        proxy = self.start_proxy(S3_PORT)
        self._environment["AWS_ENDPOINT_URL"] = proxy.url
        return proxy

    def start_http_proxy(self):
        """Starts a proxy for nginx. The web directory is at f"{proxy.url}/{remote.bucket}"."""
        return self.start_proxy(HTTP_PORT)


@pytest.fixture
def remote(remote_servers, sm):
    """Isolates the test, and points `sm` at MinIO with no other AWS or proxy settings."""
    directory, namespace = remote_servers
    for name in list(sm.env):
        if name.startswith("AWS_") or name.lower().endswith("_proxy"):
            del sm.env[name]
    sm.env.update(
        AWS_ACCESS_KEY_ID=ACCESS_KEY_ID,
        AWS_SECRET_ACCESS_KEY=SECRET_ACCESS_KEY,
        AWS_REGION=REGION,
        AWS_ENDPOINT_URL=f"http://127.0.0.1:{S3_PORT}",
        AWS_CONFIG_FILE=os.devnull,
        AWS_SHARED_CREDENTIALS_FILE=os.devnull,
        AWS_EC2_METADATA_DISABLED="true",
        AWS_MAX_ATTEMPTS="4",
        AWS_CA_BUNDLE=str(directory / "ca.pem"),
        CURL_CA_BUNDLE=str(directory / "ca.pem"),
    )
    with enter_network_namespace(namespace):
        servers = Remote(directory, sm.env)
        yield servers
        for proxy in servers.proxies:
            proxy.close()
