"""Checks that C files include only the layers that CMakeLists.txt lets their own layer use."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path


def read_layers() -> dict[Path, set[str]]:
    """Each layer's folder, and the names of all layers that it may include."""
    layers: dict[Path, set[str]] = {}
    text = Path("CMakeLists.txt").read_text()
    for folder, arguments in re.findall(r"^weir_layer\((\S+)([^)]*)\)", text, re.MULTILINE):
        uses = re.search(r"USES([\sa-z0-9_]+)", arguments)
        direct = uses[1].split() if uses else []
        inherited = (names for used, names in layers.items() if used.name in direct)
        layers[Path(folder)] = {Path(folder).name}.union(*inherited)
    return layers


def find_faults(file: Path, layers: dict[Path, set[str]]) -> Iterator[str]:
    if file.is_relative_to("tests"):
        return
    layer = next((folder for folder in layers if file.is_relative_to(folder)), None)
    if layer is None:
        yield f"{file}: is in no layer; add its folder to CMakeLists.txt"
        return
    for number, line in enumerate(file.read_text().splitlines(), 1):
        include = re.match(r'\s*#\s*include\s*"([^"]+)"', line)
        if not include:
            continue
        parts = Path(include[1]).parts
        if parts[0] not in layers[layer] or ".." in parts:
            allowed = ", ".join(f"{name}/" for name in sorted(layers[layer]))
            yield f"{file}:{number}: {layer.name} may not include {include[1]}, only {allowed}"


def main() -> int:
    layers = read_layers()
    faults = [fault for name in sys.argv[1:] for fault in find_faults(Path(name), layers)]
    for fault in faults:
        print(fault)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
