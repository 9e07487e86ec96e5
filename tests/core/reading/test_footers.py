import pytest

from starloom import ReadRequest
from starloom_csv.source import CsvSource


@pytest.mark.parametrize(
    ("end", "warning"),
    [
        ("Total for March,,3", "row looks like a total. Set `skip_footer` to 1 "),
        ("Source: the ledger,,", "row looks like a footer. Set `skip_footer` to 1 "),
        (",Grand total,3\n\n,Made by Ann,\n,Unaudited,", "3 rows look like a footer"),
        ("Total Energies,Paris,3", None),
        (",Cy,", None),
        ("3,,", None),
    ],
)
def test_totals_and_notes_below_a_table_get_a_warning(tmp_path, end, warning):
    (tmp_path / "a.csv").write_text(f"id,name,sum\n1,Ann,1\n2,Bob,2\n{end}\n")
    source, warnings = CsvSource(path=str(tmp_path)), []
    [part] = source.parts("a.csv", None)
    list(source.read(ReadRequest(part=part, warn=warnings.append)))
    assert [warning in each for each in warnings] == ([True] if warning else [])
