"""The HTTP routes that the manual offers, from their source. Those that only our own pages call are left out."""

import re
from collections.abc import Iterator
from pathlib import Path

# Each file, where its routes are mounted, and which of them count.
SOURCES = [
    ("crates/nimbus/src/drpc/http.rs", "", "/drpc/"),
    ("crates/ui/src/lib.rs", "", "/metrics"),
    ("crates/ui/src/storm/mod.rs", "/api/v1", "/"),
    ("crates/fleet/src/console/server.rs", "pampero-fleet ", "/"),
]
OUR_OWN = ["/api/map"]


def lines() -> Iterator[str]:
    mounts = re.findall(r'\.nest\("([^"]+)", storm::', Path("crates/ui/src/lib.rs").read_text())
    yield from (f"{it}: Storm's REST API" for it in mounts)
    for file, mount, start in SOURCES:
        for path, handlers in re.findall(r'\.route\("([^"]+)", (.*)', Path(file).read_text()):
            methods = re.findall(r"\b(get|post|put|delete)\(", handlers) if path.startswith(start) else []
            yield from (f"{mount}{path}: {method.upper()}" for method in methods if path not in OUR_OWN)
