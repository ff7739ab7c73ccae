#!/usr/bin/env python3
"""A throwaway control plane and git server, for the demo, the tests and the benchmarks.

As a program it prints its endpoints as one line of JSON, then reads orders from standard input and answers each with
a line. `start NAME`, `stop NAME` and `pause NAME` act on etcd, kube-apiserver or kube-controller-manager. `add` starts
another cluster, which is an API server on the same etcd, and prints its endpoints; its `number` then goes behind the
NAME of an order for it. At end of input it removes everything, so nothing outlives a caller that was killed.
"""

import argparse
import atexit
import ctypes
import json
import os
import secrets
import signal
import socket
import ssl
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from gitserver import GitServer

ROOT = Path(__file__).resolve().parent.parent
TOOLS = ROOT / ".tools" / "bin"
DEADLINE_SECONDS = 240
PR_SET_PDEATHSIG = 1

# `poller` is an administrator whose requests stay out of the audit log.
USERS = ("admin", "poller", "system:kube-controller-manager")
AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [{"level": "None", "users": ["system:apiserver", *USERS[1:]]}, {"level": "Metadata"}],
}

T = TypeVar("T")


def wait_for(what: str, check: Callable[[], T | None]) -> T:
    """Polls until `check` gives something true."""
    deadline = time.monotonic() + DEADLINE_SECONDS
    while not (result := check()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(0.1)
    return result


def reserve_port(address: str, port: int = 0) -> socket.socket:
    """A bound socket that never listens: its port is given to nobody else, yet a Go server can listen on it."""
    holder = socket.socket()
    holder.bind((address, port))
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    return holder


@dataclass
class Options:
    """What to start."""

    controller_manager: bool = False
    audit: bool = False
    fsync: bool = False
    address: str = "127.0.0.1"
    port: int = 0
    apiserver_args: list[str] = field(default_factory=list)


class Cluster:
    """The processes, and the directory that holds their state and logs."""

    def __init__(self, directory: Path, options: Options, first: "Cluster | None" = None) -> None:
        """With `first`, it keeps its objects in that cluster's etcd."""
        self.dir = directory
        self.first = first
        self.others: list[Cluster] = []
        self.options = options
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        self.holder = reserve_port(options.address, options.port)
        self.port: int = self.holder.getsockname()[1]
        self.server = f"https://{options.address}:{self.port}"
        self.ca = directory / "certs" / "apiserver.crt"
        self.tokens = {user: secrets.token_hex(16) for user in USERS}
        self.kubeconfig = self.write_kubeconfig("admin", self.tokens["admin"])
        self.git = GitServer(directory / "git", options.address)
        (directory / "tokens.csv").write_text("".join(f"{t},{u},{u},system:masters\n" for u, t in self.tokens.items()))
        (directory / "audit.json").write_text(json.dumps(AUDIT_POLICY))

    def write_kubeconfig(self, name: str, token: str, namespace: str = "default") -> Path:
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "local", "cluster": {"server": self.server, "certificate-authority": str(self.ca)}}],
            "users": [{"name": name, "user": {"token": token}}],
            "contexts": [{"name": "local", "context": {"cluster": "local", "user": name, "namespace": namespace}}],
            "current-context": "local",
        }
        path = self.dir / f"{name}.kubeconfig"
        path.write_text(json.dumps(config))
        return path

    def spawn(self, name: str, command: Sequence[str | Path], env: Mapping[str, str] | None = None) -> None:
        """Starts a process that logs to `NAME.log`, and that dies with this one however this one ends."""
        prctl = ctypes.CDLL(None).prctl
        with (self.dir / f"{name}.log").open("ab") as log:
            self.processes[name] = subprocess.Popen(
                command,
                cwd=self.dir,
                env=env or {},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                preexec_fn=lambda: prctl(PR_SET_PDEATHSIG, signal.SIGKILL),  # noqa: PLW1509 - takes no lock
            )

    def start(self, name: str) -> None:
        """Starts one part of the control plane, and waits until the API server is ready if it runs."""
        arguments = {
            "etcd": self.etcd_args,
            "kube-apiserver": self.apiserver_args,
            "kube-controller-manager": self.controller_manager_args,
        }[name]()
        self.spawn(name, [TOOLS / name, *arguments])
        if "kube-apiserver" in self.processes:
            wait_for("the API server", lambda: self.answers("/readyz") and self.answers("/api/v1/namespaces/default"))
        if name == "kube-controller-manager":
            wait_for(name, lambda: self.answers("/api/v1/namespaces/default/serviceaccounts/default"))

    def stop(self, name: str) -> None:
        """Kills a process, and removes the sockets that it leaves."""
        process = self.processes.pop(name)
        process.kill()
        process.wait()
        for leftover in self.dir.glob(f"{name}:*"):
            leftover.unlink()

    def pause(self, name: str) -> None:
        """Makes a process hang: its connections stay open, and nothing answers."""
        self.processes[name].send_signal(signal.SIGSTOP)

    def add(self) -> "Cluster":
        """Another cluster on this one's etcd, with certificates and tokens of its own, and no controller manager."""
        directory = self.dir / f"cluster-{len(self.others) + 1}"
        directory.mkdir()
        other = Cluster(directory, Options(audit=self.options.audit, address=self.options.address), self)
        self.others.append(other)
        other.start("kube-apiserver")
        return other

    def etcd_args(self) -> list[str]:
        # etcd names a socket in its working directory after the host and port of the URL.
        return [
            "--data-dir=etcd",
            "--listen-client-urls=unix://etcd:1",
            "--advertise-client-urls=unix://etcd:1",
            "--listen-peer-urls=unix://etcd:2",
            "--initial-advertise-peer-urls=unix://etcd:2",
            "--initial-cluster=default=unix://etcd:2",
            f"--unsafe-no-fsync={not self.options.fsync}",
        ]

    def apiserver_args(self) -> list[str]:
        audit = ["--audit-policy-file=audit.json", "--audit-log-path=audit.log", "--audit-log-maxsize=100000"]
        return [
            f"--etcd-servers=unix://{(self.first or self).dir}/etcd:1",
            *([f"--etcd-prefix=/{self.dir.name}"] if self.first else []),
            f"--bind-address={self.options.address}",
            f"--advertise-address={self.options.address}",
            f"--secure-port={self.port}",
            "--endpoint-reconciler-type=none",
            "--cert-dir=certs",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--service-account-issuer=https://kubernetes.default.svc",
            # The server makes this key before it reads these flags, which spares us a key generator.
            "--service-account-key-file=certs/apiserver.key",
            "--service-account-signing-key-file=certs/apiserver.key",
            "--allow-privileged",
            *(audit if self.options.audit else []),
            *self.options.apiserver_args,
        ]

    def controller_manager_args(self) -> list[str]:
        kubeconfig = self.write_kubeconfig("controller-manager", self.tokens["system:kube-controller-manager"])
        return [
            f"--kubeconfig={kubeconfig}",
            f"--root-ca-file={self.ca}",
            "--leader-elect=false",
            "--secure-port=0",
            "--kube-api-qps=200",
            "--kube-api-burst=400",
            "--flex-volume-plugin-dir=flex",
        ]

    def request(self, path: str, merge_patch: object = None) -> bytes:
        """A GET, or a PATCH, as an administrator. A refusal raises OSError."""
        headers = {"Authorization": f"Bearer {self.tokens['poller']}", "Content-Type": "application/merge-patch+json"}
        method, body = ("GET", None) if merge_patch is None else ("PATCH", json.dumps(merge_patch).encode())
        tls = urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=self.ca))
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), tls)
        with opener.open(
            urllib.request.Request(self.server + path, body, headers, method=method), timeout=30
        ) as answer:
            return bytes(answer.read())

    def answers(self, path: str) -> bool:
        self.check_alive()
        try:
            return bool(self.request(path))
        except OSError:
            return False

    def environment(self) -> dict[str, str]:
        """For commands that must reach this cluster and nothing of the user's."""
        return {
            "PATH": f"{TOOLS}:{os.environ['PATH']}",
            "HOME": str(self.dir),
            "KUBECONFIG": str(self.kubeconfig),
            "GIT_CONFIG_NOSYSTEM": "1",
            **{f"GIT_{role}_NAME": "Demo" for role in ("AUTHOR", "COMMITTER")},
            **{f"GIT_{role}_EMAIL": "demo@example.com" for role in ("AUTHOR", "COMMITTER")},
        }

    def check_alive(self) -> None:
        for name, process in self.processes.items():
            if process.poll() is not None:
                raise RuntimeError(f"{name} exited:\n{(self.dir / f'{name}.log').read_text()[-4000:]}")


@contextmanager
def running(options: Options) -> Iterator[Cluster]:
    """A cluster that is ready, and gone when the block ends."""
    for name in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(name, lambda number, _: sys.exit(128 + number))
    with tempfile.TemporaryDirectory(prefix="kusync-", ignore_cleanup_errors=True) as directory:
        cluster = Cluster(Path(directory), options)
        try:
            cluster.start("etcd")
            wait_for("etcd", (cluster.dir / "etcd:1").exists)
            cluster.start("kube-apiserver")
            if options.controller_manager:
                cluster.start("kube-controller-manager")
            yield cluster
        finally:
            for each in (*cluster.others, cluster):
                for process in reversed(list(each.processes)):
                    each.stop(process)


def print_endpoints(cluster: Cluster, number: int) -> None:
    endpoints = {
        "number": number,
        "dir": str(cluster.dir),
        "server": cluster.server,
        "ca": str(cluster.ca),
        "token": cluster.tokens["poller"],
        "adminToken": cluster.tokens["admin"],
        "kubeconfig": str(cluster.kubeconfig),
        "gitUrl": cluster.git.url,
        "gitRoot": str(cluster.git.root),
    }
    print(json.dumps(endpoints), flush=True)


def serve(first: Cluster) -> None:
    print_endpoints(first, 0)
    for line in sys.stdin:
        if line.strip() == "add":
            print_endpoints(first.add(), len(first.others))
            continue
        verb, name, *number = line.split()
        cluster = (first, *first.others)[int(number[0]) if number else 0]
        {"start": cluster.start, "stop": cluster.stop, "pause": cluster.pause}[verb](name)
        print("ok", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--controller-manager", action="store_true", help="also run kube-controller-manager")
    parser.add_argument("--audit", action="store_true", help="write audit.log")
    parser.add_argument("--fsync", action="store_true", help="let etcd wait for the disk, as a real one does")
    parser.add_argument("--kill-group", action="store_true", help="at the end, kill the process group that this leads")
    parser.add_argument("apiserver_args", nargs="*", help="more flags for kube-apiserver, after --")
    arguments = vars(parser.parse_args())
    if arguments.pop("kill_group"):
        atexit.register(os.killpg, os.getpid(), signal.SIGKILL)
    with running(Options(**arguments)) as cluster:
        serve(cluster)


if __name__ == "__main__":
    main()
