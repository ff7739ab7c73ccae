#!/usr/bin/env python3
"""Writes the generated files: the CRDs and the reference from the Rust types, and `deploy/` from the chart."""

import argparse
import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from cluster import ROOT, TOOLS

Schema = dict[str, Any]

REFERENCE_HEAD = """\
<!-- Generated from src/api by `make generate`. -->
# KustomizationSync reference

`apiVersion: kusync.dev/v1alpha1`, namespaced, with the short names `ks` and `ksync`. A name has at most 63 characters.
`kubectl explain ksync.spec` prints the same descriptions. A field marked required must be set whenever its parent is.
"""
SET_HEAD = """\
# KustomizationSyncSet reference

`apiVersion: kusync.dev/v1alpha1`, namespaced, with the short name `kss`; see [Sets](sets.md). Its `source` has the
fields of a sync's. Its status has those of a sync too, with its syncs as the members, and the ones below.
"""


def kusync() -> list[str]:
    """The command that runs this checkout's binary, or the build that `KUSYNC_BINARY` names."""
    binary = os.environ.get("KUSYNC_BINARY")
    return [binary] if binary else ["cargo", "run", "--quiet", "--locked", "--"]


def output(*command: str | Path, stdin: str = "") -> str:
    return subprocess.run(command, cwd=ROOT, input=stdin, stdout=subprocess.PIPE, text=True, check=True).stdout


def chart(*templates: str, enable: tuple[str, ...] = ()) -> str:
    text = output(
        *(TOOLS / "helm", "template", "kusync", "charts/kusync", "--namespace=kusync-system", "--kube-version=1.34.0"),
        *(f"--show-only=templates/{template}.yaml" for template in templates),
        *(f"--set={option}.enabled=true" for option in enable),
    )
    text = re.sub(r"^(# Source: .*)?\n", "", text, flags=re.MULTILINE).removeprefix("---\n")
    return f"# Generated from charts/kusync by `make generate`.\n{text}"


def type_name(schema: Schema) -> str:
    if "enum" in schema:
        return " or ".join(f"`{value}`" for value in schema["enum"] if value)
    if "items" in schema:
        return f"list of {type_name(schema['items'])}"
    if "additionalProperties" in schema:
        return f"map of {type_name(schema['additionalProperties'])}"
    return "time" if schema.get("format") == "date-time" else str(schema.get("type", "any"))


def rows(schema: Schema, prefix: str = "") -> Iterator[str]:
    for name, field in schema.get("properties", {}).items():
        default = field.get("default")
        shown = "" if default is None or isinstance(default, (dict, list)) else f"`{json.dumps(default)}`"
        if name in schema.get("required", []):
            shown = "required"
        description = " ".join(field.get("description", "").split()).replace("|", "\\|")
        yield f"| `{prefix}{name}` | {type_name(field)} | {shown} | {description} |"
        # A condition's fields are Kubernetes' own.
        if name != "conditions":
            yield from rows(field.get("items", field), f"{prefix}{name}{'[]' if 'items' in field else ''}.")


def reference(crds: list[str]) -> str:
    def schema(crd: str) -> Schema:
        as_json = output(TOOLS / "kubectl", "patch", "--local", "-f-", "--type=merge", "-p{}", "-ojson", stdin=crd)
        return dict(json.loads(as_json)["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"])

    def table(title: str, fields: list[str]) -> list[str]:
        return [f"## {title}\n", "| Field | Type | Default | Meaning |", "|---|---|---|---|", *fields, ""]

    of_sync, of_set = map(schema, crds)
    lines = [REFERENCE_HEAD]
    for part in ("spec", "status"):
        lines += table(part, list(rows(of_sync[part])))
    lines.append(SET_HEAD)
    for part in ("spec", "status"):
        shared = {row for row in rows(of_sync[part]) if part == "status" or row.startswith("| `source.")}
        lines += table(f"A set's {part}", [row for row in rows(of_set[part]) if row not in shared])
    return "\n".join(lines)


def generate() -> dict[str, str]:
    head = "# Generated from src/api by `make generate`.\n"
    crds = re.split(r"^---\n", output(*kusync(), "crd"), flags=re.MULTILINE)[1:]
    of_sync, of_set = (head + crd for crd in crds)
    return {
        "crds/kustomizationsyncs.kusync.dev.yaml": of_sync,
        "crds/kustomizationsyncsets.kusync.dev.yaml": of_set,
        "charts/kusync/files/crd.yaml": of_sync,
        "charts/kusync/files/set-crd.yaml": of_set,
        "deploy/crd.yaml": head + "---\n".join(crds),
        "deploy/rbac.yaml": chart("rbac"),
        "deploy/controller.yaml": chart("deployment", "service"),
        "deploy/monitoring/monitoring.yaml": chart(
            "monitoring", enable=("serviceMonitor", "prometheusRule", "dashboard")
        ),
        "docs/reference.md": reference(crds),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if a file is stale")
    check = parser.parse_args().check
    files = {ROOT / name: text for name, text in generate().items()}
    stale = [path for path, text in files.items() if not path.exists() or path.read_text("utf-8") != text]
    if check and stale:
        sys.exit(f"stale, run `make generate`: {', '.join(str(path.relative_to(ROOT)) for path in stale)}")
    for path in stale:
        path.write_text(files[path], "utf-8")


if __name__ == "__main__":
    main()
