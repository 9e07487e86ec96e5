"""The layers that connectors share: finding files, laying out grids, typing values."""
