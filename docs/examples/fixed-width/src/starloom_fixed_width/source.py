import io
from itertools import islice

from pydantic import Field, PositiveInt

from starloom import ByName, DataError, FileSource
from starloom.batches import batch_of, cells


class FixedWidth(FileSource):
    """Text files in which each column takes a fixed number of characters."""

    type = "fixed_width"
    suffixes = (".dat", ".txt")
    seeks = False
    harmless_options = frozenset({"widths", "encoding"})

    widths: ByName[PositiveInt] = Field(min_length=1, description="The column widths, in order.")
    encoding: str = Field("utf-8-sig", description="The encoding of the files.")

    def read_file(self, file, request):
        yield self._batch({})  # A file with no rows still has its columns.
        try:
            lines = enumerate(io.TextIOWrapper(file, self.encoding), 1)
            filled = ((number, line.rstrip("\n")) for number, line in lines if line.strip())
            while chunk := dict(islice(filled, 10_000)):
                yield self._batch(chunk)
        except (UnicodeError, LookupError):
            raise DataError(f"It cannot be read as {self.encoding}. Check `encoding`.") from None

    def _batch(self, lines):
        texts, columns, end = list(lines.values()), {}, 0
        for name, width in self.widths.items():
            start, end = end, end + width
            columns[name] = cells([text[start:end].strip() for text in texts])
        problems = [
            None if len(text.rstrip()) <= end <= len(text) else f"It is not {end} characters long."
            for text in texts
        ]
        return batch_of(columns, rows=list(lines), problems=problems, raw=texts)
