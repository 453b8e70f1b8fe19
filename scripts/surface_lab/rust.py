"""The Rust API, from rustdoc's pages. Only those have what a crate re-exports from others, on a stable compiler."""

import html
import json
import re
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

CRATES = ["pampero", "embedded"]
MARKERS = re.compile(r" (Send|Sync) for ")
# Types that have no page, and what only the reference of the built-ins needs.
PRIVATE = re.compile(r"(From</a>&lt;(&amp;)?| for )[A-Z]\w|JsonSchema")
ANYHOWS = ["Error", "Result", "anyhow", "bail", "ensure"]
SIGNATURE = re.compile(r'<h([34]) class="code-header">(.*?)</h\1>', re.DOTALL)


def build() -> dict[str, str]:
    """Each library's file. Rustdoc is given these, since `cargo doc` would compile them all again."""
    command = ["cargo", "build", "--locked", "--workspace", "--bins", "--examples", "--tests"]
    built = subprocess.run(
        [*command, "--message-format=json-render-diagnostics"], stdout=subprocess.PIPE, text=True, check=True
    )
    return {
        message["target"]["name"]: file
        for message in map(json.loads, built.stdout.splitlines())
        for file in message.get("filenames", [])
        if file.endswith(".rlib")
    }


def document(folder: str, libraries: dict[str, str], target: Path) -> Path:
    name, out = "pampero" if folder == "pampero" else f"pampero_{folder}", target / "surface"
    manifest = Path(f"crates/{folder}/Cargo.toml").read_text().split("[dependencies]")[1].split("\n[")[0]
    needed = [it.replace("-", "_") for it in re.findall(r"^[\w-]+", manifest, re.MULTILINE)]
    shutil.rmtree(out / name, ignore_errors=True)
    flags = ["--edition=2024", "-Dwarnings", f"--crate-name={name}", f"-Ldependency={target}/debug/deps"]
    flags += [f"--extern={it}={libraries[it]}" for it in needed]
    subprocess.run(["rustdoc", f"crates/{folder}/src/lib.rs", f"--out-dir={out}", *flags], check=True)
    return out / name


def plain(markup: str) -> str:
    markup = re.sub(r'<a href="#" class="tooltip".*?</a>', "", markup).replace('<div class="where">', " ")
    text = " ".join(html.unescape(re.sub(r"<[^>]*>", "", markup)).split())
    return text.replace("( ", "(").replace(", )", ")").rstrip(",")


def items_of(page: str) -> Iterator[str]:
    page = page.split('id="blanket-implementations"')[0].split('id="implementors"')[0]
    own, _, automatic = page.partition('id="synthetic-implementations"')
    # What is reached through `Deref` is another type's.
    own = re.sub(r'id="deref-methods.*?(?=id="trait-implementations")', "", own, flags=re.DOTALL)
    declared = re.search(r'<pre class="rust item-decl">(.*?)</pre>', own, re.DOTALL)
    declaration = plain(declared[1]) if declared else ""
    if declaration.startswith("pub trait"):
        head = declaration.partition(" {")[0]
        # One line, since a method that is added to it is a break.
        required = re.findall(r'id="tymethod\.(\w+)"', own)
        yield f"{head} requires [{', '.join(required)}]"
    elif "#[non_exhaustive]" in declaration:
        yield declaration.partition(" {")[0]
        fields = re.findall(r'id="structfield\.\w+".*?<code>(.*?)</code>', own)
        yield from map(plain, fields)
    else:
        yield re.sub(r"Show \d+ \w+ ", "", declaration)
    is_in_a_trait = False
    for level, markup in SIGNATURE.findall(own):
        signature = plain(markup)
        if level == "3":
            is_in_a_trait = signature.startswith("impl") and " for " in signature
        if (level == "3" or not is_in_a_trait) and not PRIVATE.search(markup):
            yield signature
    yield from filter(MARKERS.search, (plain(markup) for _, markup in SIGNATURE.findall(automatic)))


def undocumented(page: str) -> Iterator[str]:
    """The `missing_docs` lint does not see what a crate re-exports."""
    if 'class="toggle top-doc"' not in page:
        yield "the item"
    own = re.split(r'id="(?:deref-methods|trait-impl|synthetic-impl|foreign-impls|implementors)', page)[0]
    yield from re.findall(r'(?<!<summary>)<section id="(?:(?:ty)?method|associatedconstant)\.(\w+)"', own)


def lines(libraries: dict[str, str], target: Path) -> Iterator[str]:
    for folder in CRATES:
        pages = document(folder, libraries, target)
        for path in pages.rglob("*.*.html"):
            name = "::".join([*path.parent.relative_to(pages.parent).parts, path.name.split(".")[1]])
            if name.removeprefix("pampero::") in ANYHOWS:
                yield f"{name}: anyhow's"
            elif 'http-equiv="refresh"' not in (page := path.read_text()):
                if lacking := list(undocumented(page)):
                    raise SystemExit(f"error: {name} has no documentation for {', '.join(lacking)}")
                yield from (f"{name}: {item}" for item in items_of(page) if item)
    manifest = Path("crates/pampero/Cargo.toml").read_text().split("[features]")[1].split("\n[")[0]
    yield from (f"pampero: feature {it}" for it in re.findall(r"^\w+", manifest, re.MULTILINE))
