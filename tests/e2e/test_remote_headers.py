"""Response headers that are empty, repeated, padded or too long."""

import pytest
from fault_proxy import ALWAYS
from remote_servers import CAT_INPUT

LINES = b"".join(b"line %d\n" % number for number in range(40_000))
DATE = "Wed, 01 Jan 2025 00:00:00 GMT"


@pytest.mark.parametrize(
    ("etag_headers", "expected_precondition"),
    [
        ({"etag": ""}, {"if-unmodified-since": DATE}),
        ({"etag": '"' + "e" * 300 + '"'}, {"if-unmodified-since": DATE}),
        ({"etag": ' \t"padded" \t'}, {"if-match": '"padded"'}),
        ({"etag": '"first"', "ETAG": '"last"'}, {"if-match": '"last"'}),
    ],
)
def test_precondition_follows_the_etag_header(sm, remote, etag_headers, expected_precondition):
    preconditions = []

    def replace_validators(exchange):
        headers = exchange.message.headers
        names = [name for name in headers if name.startswith("if-")]
        preconditions.append({name: headers.pop(name) for name in names})
        response = exchange.fetch_upstream()
        response.headers.update({**etag_headers, "last-modified": DATE})
        exchange.send_whole(response)

    proxy = remote.start_http_proxy()
    proxy.inject(replace_validators, count=ALWAYS)
    (remote.web_directory / "a.txt").write_bytes(LINES)
    assert sm(*CAT_INPUT, f"{proxy.url}/{remote.bucket}/a.txt") == LINES
    assert len(preconditions) > 1
    assert preconditions[1:] == [expected_precondition] * (len(preconditions) - 1)
