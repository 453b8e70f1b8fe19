"""Every call, field and value of the protos."""

import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path

from google.protobuf.descriptor_pb2 import (
    DescriptorProto,
    EnumDescriptorProto,
    FieldDescriptorProto,
    FileDescriptorSet,
)


def short(name: str) -> str:
    return name.removeprefix(".pampero.v1.")


def of_types(
    scope: str, messages: Iterable[DescriptorProto], enums: Iterable[EnumDescriptorProto]
) -> Iterator[str]:
    for enum in enums:
        yield from (f"{scope}.{enum.name}: {value.name} = {value.number}" for value in enum.value)
    for message in messages:
        name = f"{scope}.{message.name}"
        yield f"{name}: message"
        for field in message.field:
            words = ["repeated"] * (field.label == FieldDescriptorProto.LABEL_REPEATED)
            if field.HasField("oneof_index"):
                group = message.oneof_decl[field.oneof_index].name
                words.append("optional" if field.proto3_optional else f"oneof {group}")
            scalar = FieldDescriptorProto.Type.Name(field.type).removeprefix("TYPE_").lower()
            words += [short(field.type_name) or scalar, field.name]
            yield f"{name}: {' '.join(words)} = {field.number}"
        yield from of_types(name, message.nested_type, message.enum_type)


def lines() -> Iterator[str]:
    command = ["protoc", "-Iproto", "-o/dev/stdout", *map(str, Path("proto").rglob("*.proto"))]
    compiled = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
    for file in FileDescriptorSet.FromString(compiled).file:
        yield from of_types(file.package, file.message_type, file.enum_type)
        for service in file.service:
            for call in service.method:
                takes = "stream " * call.client_streaming + short(call.input_type)
                gives = "stream " * call.server_streaming + short(call.output_type)
                yield f"{file.package}.{service.name}: rpc {call.name}({takes}) returns ({gives})"
