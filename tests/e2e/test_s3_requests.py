"""Addressing, signing and listing, checked by a real server."""

import gzip
import json

from fault_proxy import respond_with
from remote_servers import CAT_INPUT

# MinIO refuses ".." as a whole path segment; tests/unit/test_remote.c has that case.
KEYS = ["a b", "a+b", "dt=1", "100%", "%20", "a..b", "é日本", "a&b?c#d", "a'<b>\"", "a~(b)!,;:@$"]


def test_keys_with_special_characters(sm, remote):
    for key in KEYS:
        remote.put_object(f"{key}/{key}.txt", f"{key}\n".encode())
    expected = sorted(f"{key}\n" for key in KEYS)
    assert sorted(sm("cat", f"{remote.s3_url}/*/*", text=True).splitlines(True)) == expected
    assert sm("cat", *(f"{remote.s3_url}/{key}/" for key in KEYS[:7]), text=True).count("\n") == 7
    url = f"{remote.s3_url}/a+b/a+b.txt"
    assert sm("cat", url) == b"a+b\n"


def test_listing_of_several_pages(sm, remote):
    objects = {f"logs/{i:04} +.txt": b"" for i in range(1001)}
    objects |= {f"logs/{i:04} +.txt": f"{i}\n".encode() for i in (0, 999, 1000)}
    remote.put_objects(objects)
    remote.put_object("logs/empty/", b"")
    proxy = remote.start_s3_proxy()
    assert sm("cat", f"{remote.s3_url}/logs/") == b"0\n999\n1000\n"
    assert sum("continuation-token" in request.path for request in proxy.requests) == 1


def test_truncated_listing_without_token_is_an_error(sm, remote):
    page = b"<ListBucketResult><IsTruncated>true</IsTruncated></ListBucketResult>"
    remote.start_s3_proxy().inject(respond_with(200, page))
    assert b"continuation token" in sm.run(*CAT_INPUT, f"{remote.s3_url}/logs/", status=1).stderr


def test_bucket_in_another_region(sm, remote):
    url = remote.put_object("logs/a.txt", b"a\n")
    proxy = remote.start_s3_proxy()
    for source in (url, f"{remote.s3_url}/logs/"):
        proxy.clear()
        assert sm(*CAT_INPUT, source, env={"AWS_REGION": "ap-south-1"}) == b"a\n"
        assert sum("ap-south-1" in r.headers["authorization"] for r in proxy.requests) == 1


def test_public_bucket_needs_no_credentials(sm, remote):
    url = remote.put_object("a.txt", b"a\n")
    del sm.env["AWS_ACCESS_KEY_ID"]
    assert b"--no-sign-request" in sm.run("cat", url, status=1).stderr
    assert b"not public" in sm.run("cat", "--no-sign-request", url, status=1).stderr
    statement = {
        "Effect": "Allow",
        "Principal": "*",
        "Action": "s3:GetObject",
        "Resource": f"arn:aws:s3:::{remote.bucket}/*",
    }
    policy = json.dumps({"Version": "2012-10-17", "Statement": [statement]})
    remote.send_request("PUT", query={"policy": ""}, body=policy.encode())
    assert sm("cat", "--no-sign-request", url) == b"a\n"


def test_stored_content_encoding_is_not_decoded_in_transit(sm, remote):
    url = remote.put_object("a.txt.gz", gzip.compress(b"a\n" * 9999), {"content-encoding": "gzip"})
    assert sm("cat", url) == b"a\n" * 9999


def test_only_a_url_loads_libcurl(sm, remote):
    (sm.directory / "a.txt").write_text("a\n")
    environment = {"LD_DEBUG": "files"}
    assert b"libcurl" not in sm.run("cat", "a.txt", env=environment).stderr
    assert b"libcurl" in sm.run("cat", remote.put_object("a.txt", b"a\n"), env=environment).stderr
