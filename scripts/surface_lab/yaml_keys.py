"""Every key of a topology file, with its choices and default, from the JSON Schema."""

import json
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any


def of_schema(path: str, schema: Any, root: Any) -> Iterator[str]:
    if not isinstance(schema, dict):
        return
    choices = schema.get("enum", []) + ([schema["const"]] if "const" in schema else [])
    yield from (f"{path}: {json.dumps(it)}" for it in choices)
    # Any value may be given as text or a list of one, so only a map says something.
    if schema.get("type") == "object":
        yield f"{path}: a map"
    if schema.get("default") is not None:
        yield f"{path}: default {json.dumps(schema['default'])}"
    if "properties" in schema:
        # One line, since a key that is added to it is a break.
        yield f"{path}: requires [{', '.join(sorted(schema.get('required', [])))}]"
    if "$ref" in schema:
        _, folder, name = schema["$ref"].split("/")
        yield from of_schema(path, root[folder][name], root)
    for key, inner in schema.get("properties", {}).items():
        yield f"{path}.{key}"
        yield from of_schema(f"{path}.{key}", inner, root)
    for inner in [*schema.get("anyOf", []), *schema.get("oneOf", []), *schema.get("allOf", [])]:
        yield from of_schema(path, inner, root)
    yield from of_schema(f"{path}.*", schema.get("additionalProperties"), root)
    yield from of_schema(path, schema.get("items"), root)


def lines(built: Path) -> Iterator[str]:
    command = [str(built / "pampero"), "components", "--schema"]
    schema = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    return (line.removeprefix(".") for line in of_schema("", schema, schema))
