"""Two network namespaces joined by a veth pair, standing in for two hosts."""

import json
import os
import re
import secrets
import subprocess
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from . import BenchError

DEVICE = "wire0"
MTU = 1500
ADDRESSES = ("10.77.0.1/24", "10.77.0.2/24")
PER_MILLION = 1_000_000
UDP_COUNTERS = ("packets_sent", "retransmissions", "needless_retransmissions")


def ip(*arguments: str) -> str:
    done = subprocess.run(["ip", *arguments], capture_output=True, text=True, check=False)
    if done.returncode:
        raise BenchError(
            f"'ip {' '.join(arguments)}' failed: {done.stderr.strip()}\n"
            "--network needs network namespaces, veth and nftables"
        )
    return done.stdout


def drop_arrivals(host: str, loss_percent: float) -> None:
    """On input, so that the sender gets no error, as on a real network."""
    dropped = round(loss_percent / 100 * PER_MILLION)
    rule = f"iifname {DEVICE} numgen random mod {PER_MILLION} < {dropped} drop"
    chain = f"chain loss {{ type filter hook input priority 0; {rule}; }}"
    ip("netns", "exec", host, "nft", f"table inet bench {{ {chain}; }}")


def link_state(host: str) -> dict[str, Any]:
    return dict(json.loads(ip("-n", host, "-json", "-stats", "link", "show", DEVICE))[0])


def await_carrier(host: str) -> None:
    """The kernel takes up to a second to mark a link as running, and until then UCX ignores it."""
    for _ in range(100):
        if link_state(host)["operstate"] == "UP":
            return
        time.sleep(0.05)
    raise BenchError(f"the veth link in namespace {host} did not come up")


@contextmanager
def joined_hosts(loss_percent: float, offload: bool) -> Iterator[tuple[str, str]]:
    """Yields the namespaces' names, which are also their host names."""
    if os.geteuid() != 0:
        raise BenchError("--network makes network namespaces; run it as root")
    stem = f"tern-bench-{secrets.token_hex(4)}"
    hosts = (f"{stem}-a", f"{stem}-b")
    with ExitStack() as cleanup:
        for host in hosts:
            ip("netns", "add", host)
            cleanup.callback(ip, "netns", "delete", host)
        ip("-n", hosts[0], "link", "add", DEVICE, "type", "veth", "peer", DEVICE, "netns", hosts[1])
        for host, address in zip(hosts, ADDRESSES, strict=True):
            segments = [] if offload else ["gso_max_segs", "1"]
            ip("-n", host, "link", "set", DEVICE, "mtu", str(MTU), "addrgenmode", "none", *segments)
            ip("-n", host, "address", "add", address, "dev", DEVICE)
            for device in ("lo", DEVICE):
                ip("-n", host, "link", "set", device, "up")
            if loss_percent:
                drop_arrivals(host, loss_percent)
        for host in hosts:
            await_carrier(host)
        yield hosts


def bytes_carried(hosts: tuple[str, str]) -> int:
    return sum(int(link_state(hosts[0])["stats64"][way]["bytes"]) for way in ("tx", "rx"))


def parse_udp_counters(log: str) -> Counter[str]:
    """Sums the statistics that Tern's ranks print at finalize."""
    return Counter(
        {name: sum(map(int, re.findall(rf"\b{name}=(\d+)", log))) for name in UDP_COUNTERS}
    )
