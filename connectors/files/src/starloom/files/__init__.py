"""What all sources of files share: finding, fetching, unpacking and ordering files, and finding
the table in a grid of cells. The distribution `starloom-files` ships it.

Each name is imported on first use, so that a run with nothing to read does not import Arrow.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
