"""Runs a user's Python file. It imports its neighbours as a script would, but has its own of each.

`sys.path` cannot do that: there, two folders' `params.py` would be one module.
"""

import builtins
import runpy
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any
from uuid import uuid4

_scripts: dict[Path, "_Script"] = {}


def definitions_in(file: Path) -> dict[str, Any]:
    """It is run again only if it, or a neighbour that it imported, has changed."""
    if file not in _scripts or _scripts[file].has_changed():
        _scripts[file] = _Script(file)
    return _scripts[file].definitions


class _Script:
    """Its neighbours are submodules of a package that no other has. It is their finder too."""

    def __init__(self, file: Path) -> None:
        self._folder, self._package = str(file.parent), f"mechanobio_user_{uuid4().hex}"
        self._sources = {file: file.read_bytes()}
        self._builtins = {**vars(builtins), "__import__": self._import}
        package = ModuleSpec(self._package, None, is_package=True)
        package.submodule_search_locations = [self._folder]
        sys.modules[self._package] = module_from_spec(package)
        sys.meta_path.insert(0, self)
        PathFinder.invalidate_caches()
        self.definitions = runpy.run_path(
            str(file), {"__builtins__": self._builtins}, f"mechanobio_user_{file.stem}"
        )

    def has_changed(self) -> bool:
        return any(
            not file.is_file() or file.read_bytes() != source
            for file, source in self._sources.items()
        )

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name.startswith(self._package) else None
        if spec and isinstance(spec.loader, SourceFileLoader):
            file = Path(spec.loader.path)
            self._sources[file] = file.read_bytes()
            spec.loader = _Loader(name, str(file), self._builtins)
        return spec

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> ModuleType:
        top = name.partition(".")[0]
        if level or not self._is_beside(top):
            return __import__(name, globals, locals, fromlist, level)
        module = __import__(f"{self._package}.{name}", fromlist=fromlist)
        return module if fromlist else sys.modules[f"{self._package}.{top}"]

    def _is_beside(self, name: str) -> bool:
        if name == "mechanobio" or name in sys.stdlib_module_names:
            return False
        spec = PathFinder.find_spec(name, [self._folder])
        # As in Python, a folder with no __init__.py gives way to an installed package.
        return bool(spec and (spec.origin or not getattr(find_spec(name), "origin", None)))


class _Loader(SourceFileLoader):
    def __init__(self, name: str, path: str, own_builtins: dict[str, Any]) -> None:
        super().__init__(name, path)
        self._builtins = own_builtins

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__builtins__"] = self._builtins
        super().exec_module(module)

    def get_code(self, fullname: str) -> CodeType:
        """Not from bytecode, which misses an edit of the same length within a second."""
        return self.source_to_code(self.get_data(self.path), self.path)
