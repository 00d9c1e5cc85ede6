"""module.py run|import FILE ARGUMENT...: runs or imports a Python file as a part of its package."""

import importlib
import runpy
import sys
from pathlib import Path


def main() -> None:
    action, file = sys.argv[1], Path(sys.argv[2]).absolute()
    root = file.parent.parent  # its own folder is a package even without an __init__.py
    while (root / "__init__.py").exists() and root != root.parent:
        root = root.parent
    parts = file.with_suffix("").relative_to(root).parts
    name = ".".join(parts[:-1] if parts[-1] == "__init__" else parts)
    sys.path[:1] = [str(root), str(Path.cwd())]
    sys.path.append(str(file.parent))
    del sys.argv[:2]
    if action == "import" or parts[-1] == "__init__":
        importlib.import_module(name)
    else:
        runpy.run_module(name, run_name="__main__", alter_sys=True)


main()
