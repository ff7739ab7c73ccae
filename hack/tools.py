#!/usr/bin/env python3
"""Installs pinned tools into the checkout's `.tools`, from conda-forge and PyPI. It needs only Python."""

import argparse
import asyncio
import shutil
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

PREFIX = Path(__file__).resolve().parent.parent / ".tools"
VENV = PREFIX / "venv"
KUBERNETES = "1.34.3"

DEMO = {"etcd": "3.4.16", "kubernetes-server": KUBERNETES, "kubernetes-client": KUBERNETES}
TEST = DEMO | {
    "actionlint": "1.7.12",
    "age": "1.3.1",
    "argocd-cli": "3.4.3",
    "cosign": "3.0.4",
    "flux": "2.8.8",
    "gitea": "1.25.5",
    "gnupg": "2.5.18",
    "go-sops": "3.13.1",
    "kubernetes-helm": "4.2.0",
    "kubernetes-node": KUBERNETES,
    "kustomize": "5.8.1",
    "openssh": "10.5p1",
    "openssl": "3.6.5",
    "oras": "1.2.3",
    "prometheus": "2.34.0",
    "redis-server": "8.8.0",
    "shellcheck": "0.11.0",
}
RATTLER = {"py_rattler": "0.30.0"}
LINTERS = {"ruff": "0.17.8", "mypy": "2.5.0"}


def pip_install(packages: dict[str, str]) -> None:
    if all(any(VENV.glob(f"lib/*/site-packages/{name}-{version}.dist-info")) for name, version in packages.items()):
        return
    if not (VENV / "bin" / "pip").exists():
        venv.create(VENV, with_pip=True)
    specs = [f"{name}=={version}" for name, version in packages.items()]
    subprocess.run([VENV / "bin" / "python", "-m", "pip", "install", "--quiet", *specs], check=True)


async def conda_install(packages: dict[str, str]) -> None:
    import rattler  # noqa: PLC0415 - only the venv's Python has it

    print(f"Installing {', '.join(packages)} into {PREFIX}", file=sys.stderr)
    specs = [f"{name}=={version}" for name, version in packages.items()]
    records = await rattler.solve(["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, target_prefix=PREFIX, show_progress=sys.stderr.isatty())


def install_promtool() -> None:
    """conda-forge has no promtool. The distribution's package is unpacked, since installing it would start a server."""
    target = PREFIX / "bin" / "promtool"
    if target.exists():
        return
    if found := shutil.which("promtool"):
        shutil.copy(found, target)
        return
    if not shutil.which("apt-get"):
        sys.exit("promtool is needed: install it from a Prometheus release and put it on PATH")
    split = subprocess.run(["apt-cache", "show", "promtool"], capture_output=True, check=False).stdout
    with tempfile.TemporaryDirectory() as directory:
        subprocess.run(["apt-get", "-qq", "download", "promtool" if split else "prometheus"], cwd=directory, check=True)
        subprocess.run(["dpkg-deb", "--extract", *Path(directory).glob("*.deb"), directory], check=True)
        shutil.copy(Path(directory, "usr/bin/promtool"), target)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("purpose", choices=["demo", "test", "lint"], help="each includes the one before")
    purpose = parser.parse_args().purpose
    packages = DEMO if purpose == "demo" else TEST
    if not all(any(PREFIX.glob(f"conda-meta/{name}-{version}-*.json")) for name, version in packages.items()):
        pip_install(RATTLER)
        if Path(sys.prefix).resolve() != VENV.resolve():
            sys.exit(subprocess.run([VENV / "bin" / "python", __file__, purpose], check=False).returncode)
        asyncio.run(conda_install(packages))
    if purpose == "lint":
        pip_install(RATTLER | LINTERS)
        install_promtool()


if __name__ == "__main__":
    main()
