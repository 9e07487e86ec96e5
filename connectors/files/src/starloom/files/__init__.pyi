from .emptiness import no_table as no_table
from .encoding import marked_encoding as marked_encoding
from .grid.header import (
    TOP_ROWS as TOP_ROWS,
    Header as Header,
    find_header as find_header,
    is_value as is_value,
)
from .grid.layout import lay_out as lay_out
from .options import LayoutOptions as LayoutOptions
from .order import FileOrder as FileOrder
from .source import FileSource as FileSource
