"""The one runner: it compiles, caches and runs Brian2 models, and alone touches Brian2's global state.

Importing Brian2 takes longer than most calls. A program from the cache runs without it, so `model`, `trials`, `cache`
and `workers` import it only to build, and so do the builders' `form` modules.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
