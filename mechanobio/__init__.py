"""Simulate living tissue and implants, and say how sure the answer is.

>>> import mechanobio as mb
>>> result = mb.load("expansion.toml").run(level="coarse")  # doctest: +SKIP
"""

import lazy_loader

__version__ = "0.6.0"

# The names are in `__init__.pyi`. Each is imported on first use, so this loads no heavy library.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
