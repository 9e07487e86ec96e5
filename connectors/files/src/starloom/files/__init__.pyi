from .content import marked_encoding as marked_encoding, no_table as no_table
from .grid.header.find import TOP_ROWS as TOP_ROWS, Header as Header, find_header as find_header
from .grid.header.rows import is_value as is_value
from .grid.layout import lay_out as lay_out
from .options import LayoutOptions as LayoutOptions
from .order import FileOrder as FileOrder
from .source import FileSource as FileSource
