"""Credential sources, as mocks on 127.0.0.1, and the secrecy of what they return."""

import base64
import json
import time
import urllib.parse
from pathlib import Path
from xml.etree import ElementTree

import pytest
from fault_proxy import ALWAYS, respond_with, respond_with_s3_error
from harness import wait_until
from mounting import MIB, joined, lines
from remote_servers import ACCESS_KEY_ID, CAT_INPUT, SECRET_ACCESS_KEY, send_s3_request

KEY_SETTINGS = f"aws_access_key_id = {ACCESS_KEY_ID}\naws_secret_access_key={SECRET_ACCESS_KEY}\n"
WRONG_KEY_SETTINGS = "aws_access_key_id = wrong\naws_secret_access_key = wrong\n"


@pytest.fixture
def url(sm, remote):
    """A private object, with no credentials in the environment."""
    del sm.env["AWS_ACCESS_KEY_ID"], sm.env["AWS_SECRET_ACCESS_KEY"]
    del sm.env["AWS_CONFIG_FILE"], sm.env["AWS_SHARED_CREDENTIALS_FILE"]
    sm.env["HOME"] = str(sm.directory)
    (sm.directory / ".aws").mkdir()
    return remote.put_object("a.txt", b"a\n")


def write_aws_file(sm, name, text):
    (sm.directory / ".aws" / name).write_text(text)


def issue_credentials(lifetime_seconds=3600):
    """Returns temporary credentials that MinIO accepts."""
    form = b"Action=AssumeRole&Version=2011-06-15"
    headers = {"content-type": "application/x-www-form-urlencoded"}
    _, body = send_s3_request("POST", "/", body=form, headers=headers, service="sts")
    fields = ElementTree.fromstring(body).find(".//{*}Credentials")
    credentials = {field.tag.partition("}")[2]: field.text for field in fields}
    expiry_time = time.gmtime(time.time() + lifetime_seconds)
    credentials["Expiration"] = time.strftime("%Y-%m-%dT%H:%M:%SZ", expiry_time)
    return credentials


def respond_with_credentials(credentials):
    document = {**credentials, "Token": credentials["SessionToken"], "SessionToken": None}
    return respond_with(200, json.dumps(document).encode())


def start_container_endpoint(sm, remote):
    server = remote.start_proxy()
    sm.env["AWS_CONTAINER_CREDENTIALS_FULL_URI"] = f"{server.url}/credentials"
    return server


def test_order_of_sources(sm, url):
    (sm.directory / "a b.json").write_text(json.dumps({"Version": 1, **issue_credentials()}))
    write_aws_file(sm, "config", f"[default]\n{KEY_SETTINGS}")
    assert sm("cat", url) == b"a\n"
    write_aws_file(
        sm, "config", f"[default]\n{WRONG_KEY_SETTINGS}credential_process=cat 'a b'.json"
    )
    assert sm("cat", url) == b"a\n"
    write_aws_file(sm, "credentials", f"[default]\n{WRONG_KEY_SETTINGS}[work]\n{KEY_SETTINGS}")
    assert b"InvalidAccessKeyId" in sm.run("cat", url, status=1).stderr
    assert sm("cat", url, env={"AWS_PROFILE": "work"}) == b"a\n"
    keys = {"AWS_ACCESS_KEY_ID": ACCESS_KEY_ID, "AWS_SECRET_ACCESS_KEY": SECRET_ACCESS_KEY}
    assert sm("cat", url, env=keys) == b"a\n"


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("[profile work]\nsso_role_name = a", "export-credentials --profile work"),
        (f"[profile work]\nrole_arn = a\n{KEY_SETTINGS}", "export-credentials --profile work"),
        ("[profile other]", "profile 'work' is in neither"),
        ("[profile work]\nhunter2", "line 2"),
        ("[profile work]\ncredential_process = false hunter2", "exit status 1"),
        ("[profile work]\ncredential_process = echo hunter2", "not JSON"),
        ("[profile work]\naws_access_key_id = hunter2", "no secret access key"),
    ],
)
def test_unusable_profile_is_an_error(sm, url, config, message):
    write_aws_file(sm, "config", config)
    result = sm.run("cat", url, env={"AWS_PROFILE": "work"}, status=None, text=True)
    assert result.returncode in (1, 2)
    assert message in result.stderr and "hunter2" not in result.stderr


def test_web_identity(sm, remote, url):
    fields = "".join(f"<{name}>{value}</{name}>" for name, value in issue_credentials().items())
    document = (
        "<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult>"
        f"<Credentials>{fields}</Credentials>"
        "</AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>"
    )
    server = remote.start_proxy()
    server.inject(respond_with(200, document.encode()))
    (sm.directory / "token").write_text("a+b=\n")
    environment = {
        "AWS_ENDPOINT_URL_STS": server.url,
        "AWS_WEB_IDENTITY_TOKEN_FILE": "token",
        "AWS_ROLE_ARN": "arn:aws:iam::1:role/a",
    }
    assert sm(*CAT_INPUT, url, env=environment) == b"a\n"
    (request,) = server.requests
    form = dict(urllib.parse.parse_qsl(request.body.decode()))
    assert (form["WebIdentityToken"], form["RoleArn"]) == ("a+b=", "arn:aws:iam::1:role/a")


def test_container_endpoint(sm, remote, url):
    server = start_container_endpoint(sm, remote)
    server.inject(respond_with_credentials(issue_credentials()))
    (sm.directory / "token").write_text("pod-token\n")
    assert sm(*CAT_INPUT, url, env={"AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": "token"}) == b"a\n"
    assert [request.headers["authorization"] for request in server.requests] == ["pod-token"]
    server.inject(respond_with_credentials(issue_credentials(lifetime_seconds=-1)), count=ALWAYS)
    assert b"have expired" in sm.run(*CAT_INPUT, url, status=1).stderr


@pytest.mark.parametrize("token", ["session", None])
def test_instance_metadata(sm, remote, url, token):
    server = remote.start_proxy()
    server.inject(respond_with(200, token.encode()) if token else respond_with(405))
    server.inject(respond_with(200, b"worker"))
    server.inject(respond_with_credentials(issue_credentials()))
    sm.env["AWS_EC2_METADATA_SERVICE_ENDPOINT"] = server.url
    assert b"no AWS credentials" in sm.run("cat", url, status=1).stderr
    assert sm(*CAT_INPUT, url, env={"AWS_EC2_METADATA_DISABLED": "false"}) == b"a\n"
    roles_path = "/latest/meta-data/iam/security-credentials/"
    assert [
        (request.method, request.path, request.headers.get("x-aws-ec2-metadata-token"))
        for request in server.requests
    ] == [
        ("PUT", "/latest/api/token", None),
        ("GET", roles_path, token),
        ("GET", f"{roles_path}worker", token),
    ]


def test_mount_refreshes_expiring_credentials(sm, remote, url):
    data = lines(12 * MIB)
    url = remote.put_object("large.txt", data)
    proxy, server = remote.start_s3_proxy(), start_container_endpoint(sm, remote)
    first, second, expiry_times = issue_credentials(), issue_credentials(), []

    def respond_with_short_lifetime(exchange):
        expiry_times.append(int(time.time()) + 3)
        expiration = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(expiry_times[-1]))
        respond_with_credentials({**first, "Expiration": expiration})(exchange)

    server.inject(respond_with_short_lifetime, count=ALWAYS)
    with sm.mount("-s", "4M", url) as mount:
        server.clear()
        server.inject(respond_with_credentials(second), count=ALWAYS)
        assert wait_until(lambda: time.time() > expiry_times[-1] + 0.1)
        proxy.clear()
        assert joined(mount.parts()) == data
    tokens = {request.headers["x-amz-security-token"] for request in proxy.requests}
    assert tokens == {second["SessionToken"]}
    assert len(server.requests) == 1


def test_rejected_credentials_are_fetched_again(sm, remote, url):
    remote.start_s3_proxy().inject(respond_with_s3_error(400, "ExpiredToken"))
    server = start_container_endpoint(sm, remote)
    server.inject(respond_with_credentials(issue_credentials()), count=ALWAYS)
    assert sm(*CAT_INPUT, url) == b"a\n"
    assert len(server.requests) == 2


def test_redirect_to_the_same_origin_keeps_the_password(sm, remote):
    (remote.web_directory / "a.txt").write_bytes(b"a\n")
    proxy = remote.start_http_proxy()
    redirect = respond_with(302, headers={"location": f"{proxy.url}/{remote.bucket}/a.txt"})
    proxy.inject(redirect, lambda request: request.path == "/latest.txt", count=ALWAYS)
    assert sm("cat", proxy.url.replace("//", "//me:hunter2@") + "/latest.txt") == b"a\n"
    assert all("authorization" in request.headers for request in proxy.requests)


@pytest.mark.parametrize("prefix", ["http://", "//"])
def test_redirect_sends_no_secret_to_another_host(sm, remote, prefix):
    (remote.web_directory / "a.txt").write_bytes(b"a\n")
    origin, target = remote.start_proxy(), remote.start_http_proxy()
    location = f"{prefix}localhost:{target.server_port}/{remote.bucket}/a.txt?signature=1"
    origin.inject(respond_with(302, headers={"location": location}), count=ALWAYS)
    assert sm("cat", origin.url.replace("//", "//me:hunter2@") + "/a.txt?key=hunter3") == b"a\n"
    assert origin.requests[0].path == "/a.txt?key=hunter3"
    assert base64.b64decode(origin.requests[0].headers["authorization"][6:]) == b"me:hunter2"
    assert target.requests
    for request in target.requests:
        assert "authorization" not in request.headers and "hunter" not in repr(request)


def read_files(directory):
    """Returns the names and contents of the files in `directory`."""
    paths = [path for path in directory.rglob("*") if path.is_file()]
    return [bytes(path) + path.read_bytes() for path in paths]


@pytest.mark.parametrize("scheme", ["s3", "http"])
def test_no_file_or_message_has_a_secret(sm, remote, scheme):
    credentials = issue_credentials()
    sm.env["AWS_ACCESS_KEY_ID"] = credentials["AccessKeyId"]
    sm.env["AWS_SECRET_ACCESS_KEY"] = credentials["SecretAccessKey"]
    sm.env["AWS_SESSION_TOKEN"] = credentials["SessionToken"]
    secrets = [credentials[name] for name in ("AccessKeyId", "SecretAccessKey", "SessionToken")]
    data = b"id,name\n" + b"1,a\n" * 50_000
    if scheme == "s3":
        proxy, url = remote.start_s3_proxy(), remote.put_object("a.csv", data)
    else:
        (remote.web_directory / "a.csv").write_bytes(data)
        proxy = remote.start_http_proxy()
        url = f"{proxy.url}/{remote.bucket}/a.csv?key=hunter3".replace("//", "//me:hunter2@")
    commands = [
        ["plan", "--json", url],
        ["index", url],
        ["split", "-n", "2", url, "parts"],
        ["run", "-n", "2", "--output", "out", url, "--", "sh", "-c", "env | grep ^SPLITMOUNT_"],
    ]
    results = [sm.run(*command) for command in commands]
    results.append(sm.run("plan", "--save", "a.plan", url, status=0 if scheme == "s3" else None))
    results.append(sm.run("run", url, "--", "false", status=1))
    results.append(sm.run("cat", url.replace("a.csv", "missing.csv"), status=None))
    results.append(sm.run("cat", url, "--format", "parquet", status=None))
    with sm.mount("-n", "2", url) as mount:
        texts = [mount.stderr, Path("/proc/self/mountinfo").read_bytes()]
        texts += [path.read_bytes() for path in mount.path.iterdir() if path.is_file()]
        texts += read_files(mount.splits()[0])
    message = f"<Error><Code>Bad</Code><Message>{secrets}</Message></Error>"
    proxy.inject(respond_with(403, message.encode()), count=ALWAYS)
    results.append(sm.run("cat", url, status=1))
    texts += [result.stdout + result.stderr for result in results]
    texts += read_files(sm.directory) + read_files(sm.temp_dir.parent)
    for secret in [*secrets, "hunter"]:
        assert not [text[:2000] for text in texts if secret.encode() in text]
