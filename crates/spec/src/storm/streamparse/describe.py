"""Prints a streamparse topology as JSON. The arguments are its file and the folder of its components."""

from __future__ import annotations

import importlib
import json
import os
import sys
from typing import Any


def java(instance: Any) -> dict[str, Any]:
    if instance is None:
        return {"className": "a serialized object"}
    arguments = [
        next((it for it in vars(each).values() if it is not None), None) for each in instance.args_list
    ]
    return {"className": instance.full_class_name, "constructorArgs": arguments}


def subscription(stream: Any, grouping: Any) -> dict[str, Any]:
    kind = next(name for name, value in vars(grouping).items() if value is not None)
    return {
        "source": stream.componentId,
        "stream": stream.streamId,
        "grouping": kind,
        "fields": grouping.fields or [],
        "custom": java(grouping.custom_object),
    }


def component(spec: Any, is_spout: bool) -> dict[str, Any]:
    shell = spec.component_object.shell
    return {
        "name": spec.name,
        "is_spout": is_spout,
        "par": spec.par,
        "config": json.loads(spec.config),
        "shell": None if shell is None else [shell.execution_command, shell.script],
        "java": java(spec.component_object.java_object),
        "outputs": [[name, list(it.output_fields), bool(it.direct)] for name, it in spec.outputs.items()],
        "inputs": [subscription(stream, grouping) for stream, grouping in spec.inputs.items()],
    }


def find(file: str, sources: str) -> Any:
    """Finds the topology as `sparse` does."""
    folder, name = os.path.split(file)
    sys.path[:] = [path for path in sys.path if path] + [sources, folder]
    base = importlib.import_module("streamparse").Topology
    members = vars(importlib.import_module(os.path.splitext(name)[0])).values()
    return next((it for it in members if isinstance(it, type(base)) and it is not base), None)


def main() -> None:
    # What the project prints must not mix with the answer.
    answer = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    topology = find(sys.argv[1], sys.argv[2])
    if topology is None:
        sys.exit("it has no subclass of streamparse.Topology")
    components = [component(spec, spec.name in topology.thrift_spouts) for spec in topology.specs]
    with answer:
        json.dump({"config": topology.config, "components": components}, answer, default=repr)


main()
