"""Builds the Dockerfile with buildah and no network. This machine's tools stand in for the base images."""

import os
import shutil
import subprocess
from pathlib import Path

from cluster import ROOT

# Layers and the cargo cache are kept between runs.
STORE = ROOT / "target" / "node"
SYSTEM_DIRS = ["/usr/bin", "/usr/include", "/usr/lib", "/usr/lib64", "/usr/libexec", "/etc/alternatives"]
PAUSE = """
#include <signal.h>
#include <unistd.h>
static void stop(int number) { _exit(0); }
int main(void) { signal(SIGTERM, stop); for (;;) pause(); }
"""


def buildah(*arguments: str | Path, quiet: bool = True) -> str:
    storage = ["--root", str(STORE / "storage"), "--runroot", "/run/buildah", "--storage-driver", "vfs"]
    env = os.environ | {"TMPDIR": str(STORE)}
    stdout = subprocess.PIPE if quiet else None
    done = subprocess.run(["buildah", *storage, *arguments], env=env, stdout=stdout, text=True, check=True)
    return (done.stdout or "").strip()


def from_directory(name: str, directory: Path, *config: str) -> None:
    """Makes `localhost/NAME`, with the same id for the same files."""
    container = buildah("from", "scratch")
    buildah("add", "--quiet", container, directory, "/")
    buildah("config", "--created-by=", *config, container)
    buildah("commit", "--quiet", "--rm", "--timestamp=0", container, f"localhost/{name}")


def make_stand_ins(scratch: Path) -> None:
    """The builder is an empty frame into which `build` mounts the compilers."""
    builder, pause = (scratch / name for name in ("builder", "pause"))
    for directory in (builder / "etc/ssl/certs", builder / "tmp", pause):
        directory.mkdir(parents=True)
    for name in ("bin", "lib", "lib64"):
        (builder / name).symlink_to(f"usr/{name}")
    shutil.copy("/etc/ssl/certs/ca-certificates.crt", builder / "etc/ssl/certs")
    variables = ["PATH=/opt/rust/bin:/usr/bin", "CARGO_HOME=/opt/cargo", "CARGO_NET_OFFLINE=true", "HOME=/tmp"]
    from_directory("builder", builder, *(f"--env={variable}" for variable in variables))
    subprocess.run(["cc", "-static", "-xc", "-o", pause / "pause", "-"], input=PAUSE, text=True, check=True)
    from_directory("pause", pause, '--entrypoint=["/pause"]', "--user=65535")


def build(sysroot: str, registry: str) -> None:
    """Makes `localhost/kusync:plain`, and the same image as `localhost/kusync:next` to upgrade to."""
    mounts = {sysroot: "/opt/rust", registry: "/opt/cargo/registry"} | {d: d for d in SYSTEM_DIRS if Path(d).exists()}
    common = ["--layers", "--isolation=chroot", "--pull-never", "--build-arg=BUILDER=localhost/builder"]
    common += [f"--volume={source}:{target}:ro" for source, target in mounts.items()]
    buildah("build", *common, "--tag=localhost/kusync:plain", ROOT, quiet=False)
    buildah("tag", "localhost/kusync:plain", "localhost/kusync:next")


def files(image: str) -> dict[str, int]:
    """The size of each file in an image."""
    container = buildah("from", "--pull-never", image)
    top = Path(buildah("mount", container))
    sizes = {f"/{path.relative_to(top)}": path.lstat().st_size for path in top.rglob("*") if not path.is_dir()}
    buildah("rm", container)
    return sizes


def export(image: str, archive: Path) -> None:
    buildah("push", "--quiet", image, f"docker-archive:{archive}:{image}")
