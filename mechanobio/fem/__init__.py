"""Finite elements on DOLFINx: named meshes, nonlinear problems, probes and linear solvers."""

import lazy_loader

# The public names are in `__init__.pyi`. A case is checked without them, and so without DOLFINx.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
