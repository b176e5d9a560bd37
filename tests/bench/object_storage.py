"""Targets for reading from MinIO behind a throttling proxy.

Each row runs this file in a network namespace that has only loopback. It starts the servers,
uploads the row's input, prints the row's number, and logs each command's cost to standard error.
"""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from shlex import join

from data import GIB, MIB
from measure import Gauge, total
from targets import scaled
from throttle_proxy import ThrottleProxy

MINIO_PORT = 9000
START_TIMEOUT_SECONDS = 60
RUN_COUNT = 2
USER, PASSWORD = "benchmark", "benchmark-password"
ISOLATED = "unshare --map-root-user --net --mount"
RUN = "splitmount run -q -j2"
PIPE = "parallel --will-cite -j2 --pipe wc -l"


@dataclass
class Cost:
    seconds: float
    request_count: int
    response_bytes: int
    answer: object


def run_script(script: str) -> str:
    command = ["bash", "-e", "-o", "pipefail", "-c", script]
    return subprocess.run(command, stdout=subprocess.PIPE, check=True, text=True).stdout


def is_minio_ready() -> bool:
    with suppress(OSError):
        urllib.request.urlopen(f"http://127.0.0.1:{MINIO_PORT}/minio/health/cluster").close()
        return True
    return False


@contextmanager
def serve_bucket(source: Path) -> Iterator[ThrottleProxy]:
    """Serves `source` as s3://bench/NAME, and points the environment at the proxy."""
    for name in list(os.environ):
        if name.startswith("AWS_") or name.lower().endswith("_proxy"):
            del os.environ[name]
    os.environ.update(
        AWS_ACCESS_KEY_ID=USER,
        AWS_SECRET_ACCESS_KEY=PASSWORD,
        AWS_REGION="us-east-1",
        MINIO_ROOT_USER=USER,
        MINIO_ROOT_PASSWORD=PASSWORD,
        MINIO_UPDATE="off",
        MINIO_BROWSER="off",
        S3_ENDPOINT_URL=f"http://127.0.0.1:{MINIO_PORT}",
    )
    run_script("ip link set lo up")
    command = ["minio", "server", "--quiet", "--address", f"127.0.0.1:{MINIO_PORT}", "minio"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as minio:
        try:
            deadline = time.monotonic() + START_TIMEOUT_SECONDS
            while not is_minio_ready():
                if minio.poll() is not None or time.monotonic() > deadline:
                    sys.exit("bench: MinIO did not start")
                time.sleep(0.05)
            slash = "/" * source.is_dir()
            upload = f"s5cmd cp {source.resolve()}{slash} s3://bench/{source.name}{slash}"
            run_script(f"s5cmd mb s3://bench; {upload}; sync -f minio")
            proxy = ThrottleProxy(MINIO_PORT)
            endpoint = f"http://127.0.0.1:{proxy.port}"
            os.environ.update(AWS_ENDPOINT_URL=endpoint, S3_ENDPOINT_URL=endpoint)
            yield proxy
        finally:
            minio.kill()


@contextmanager
def mount_bucket() -> Iterator[None]:
    """Shows the bucket at `mnt` through rclone."""
    options = "--s3-provider Minio --s3-env-auth --s3-endpoint $AWS_ENDPOINT_URL --config ''"
    run_script(f"rclone mount --daemon {options} :s3:bench mnt >/dev/null")
    try:
        yield
    finally:
        run_script("fusermount3 -uz mnt")


def measure_cost(proxy: ThrottleProxy, script: str) -> Cost:
    run_script("rm -rf cache out; mkdir out")
    proxy.reset_counters()
    start = time.monotonic()
    answer = total(run_script(script))
    cost = Cost(time.monotonic() - start, proxy.request_count, proxy.response_bytes, answer)
    print(f"{script}: {cost}", file=sys.stderr)
    return cost


def measure_quantity(proxy: ThrottleProxy, arguments: argparse.Namespace) -> float:
    if arguments.quantity == "requests":
        return measure_cost(proxy, arguments.ours).request_count
    if arguments.quantity == "extra-mib":  # the script prints the number of bytes that it needed
        cost = measure_cost(proxy, arguments.ours)
        return (cost.response_bytes - int(str(cost.answer))) / MIB
    scripts = [arguments.ours, arguments.peer]
    costs = [measure_cost(proxy, script) for script in RUN_COUNT * scripts]
    if len({cost.answer for cost in costs}) > 1:
        sys.exit(f"bench: the answers differ: {[cost.answer for cost in costs]}")
    if arguments.quantity == "download":
        input_size: int = arguments.input.stat().st_size
        return max(cost.response_bytes for cost in costs[::2]) / input_size
    return min(cost.seconds for cost in costs[1::2]) / min(cost.seconds for cost in costs[::2])


UNITS = {
    "speed": "x",
    "download": "x the file",
    "requests": " requests",
    "extra-mib": " MiB",
}


def make_row(name: str, source: str, work: str, quantity: str, limit: float, *jobs: str) -> Gauge:
    """`jobs` are our script and, to compare times or downloads, the peer's."""
    command = [sys.executable, __file__, source, quantity, *jobs]
    command += ["--rclone"] * name.startswith("rclone")
    script = f"hash minio s5cmd rclone; {ISOLATED} {join(command)}"
    return Gauge(name, [source], work, script, UNITS[quantity], limit, quantity == "speed")


def list_rows(scale: float) -> Iterator[Gauge]:
    log = f"log-{scaled(GIB, scale)}.log"
    url = f"s3://bench/{log}"
    ours, work = f"{RUN} {url} -- wc -l", "`run` on S3, against `s5cmd cat` into `parallel --pipe`"
    yield make_row("s3-large", log, work, "speed", 2.5, ours, f"s5cmd cat {url} | {PIPE}")
    tuned = f"s5cmd cat -c 16 -p 8 {url} | {PIPE}"
    yield make_row("s3-large-tuned", log, "The same, with `-c 16 -p 8`", "speed", 2, ours, tuned)
    mount = f"splitmount -q {url} mnt; splitmount unmount mnt"
    yield make_row("s3-mount", log, "Mounting one object", "requests", 3.5, mount)
    split = f"splitmount cat -q -n 8 --only 3 {url} | wc -c"
    yield make_row("s3-split", log, "Fetched beyond one split of lines", "extra-mib", 2, split)

    gzip = f"log-{scaled(512 * MIB, scale)}.log.gz"
    ours = f"{RUN} s3://bench/{gzip} -- wc -l"
    peer = f"s5cmd cat s3://bench/{gzip} | igzip -dc | {PIPE}"
    yield make_row("s3-gzip", gzip, "The same job on gzip", "speed", 2, ours, peer)

    small = f"log-{scaled(46 * MIB, scale)}.log.2000parts"
    ours = f"{RUN} s3://bench/{small}/ -- wc -l"
    peer = f"s5cmd --log error cp 's3://bench/{small}/*' out/; {RUN} out -- wc -l"
    work = "2,000 objects, against `s5cmd cp` and then `run`"
    yield make_row("s3-small", small, work, "speed", 1.5, ours, peer)

    size = scaled(200 * MIB, scale)
    log = f"log-{size}.log"
    ours, half = f"{RUN} -n 2 mnt/{log} -- wc -l", size // MIB // 2
    read = f"dd if=mnt/{log} bs=1M status=none"
    peer = f"{read} count={half} | wc -l & {read} skip={half} | wc -l; wait $!"
    work = "Two workers on `rclone mount`, against two `dd`"
    yield make_row("rclone-time", log, work, "speed", 1 / 1.3, ours, peer)
    yield make_row("rclone-download", log, "What they download", "download", 1.3, ours, peer)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("input", type=Path)
    parser.add_argument("quantity", choices=UNITS)
    parser.add_argument("ours")
    parser.add_argument("peer", nargs="?")
    parser.add_argument("--rclone", action="store_true", help="mount the bucket at mnt")
    arguments = parser.parse_args()
    mount = mount_bucket() if arguments.rclone else nullcontext()
    with serve_bucket(arguments.input) as proxy, mount:
        print(measure_quantity(proxy, arguments))


if __name__ == "__main__":
    main()
