import pytest

from starloom import DataError

from support.csv_files import read

TABLE = "id,name,sum\n1,Ann,1\n2,Bob,2\n"
ROWS = ["1,Ann,1", "2,Bob,2"]


@pytest.mark.parametrize(
    "end",
    ["Source: the ledger,,", "\nUnaudited", ",Grand total,3\n\n,Made by Ann,\n,Unaudited,"],
)
def test_notes_below_a_table_are_left_out(tmp_path, end):
    rows, said = read(tmp_path, f"{TABLE}{end}\n")
    assert rows == ROWS
    assert "notes below the table" in said


@pytest.mark.parametrize("end", ["Total Energies,Paris,3", ",Cy,", "3,,"])
def test_a_last_row_with_gaps_is_data(tmp_path, end):
    assert read(tmp_path, f"{TABLE}{end}\n") == ([*ROWS, end], "")


@pytest.mark.parametrize("end", ["Unaudited,,", "\n,Cy,", "\n,Carl van Dyke,", ",,not yet known"])
def test_a_doubtful_note_stops_the_run(tmp_path, end):
    with pytest.raises(DataError, match="Set `skip_footer` to 1 "):
        read(tmp_path, f"{TABLE}{end}\n")
    assert read(tmp_path, f"{TABLE}{end}\n", skip_footer=1)[0] == ROWS
    assert read(tmp_path, f"{TABLE}{end}\n", skip_footer=0)[0] == [*ROWS, end.strip()]


@pytest.mark.parametrize(
    "end", ["\nFlags:,,\np,provisional,\n:,not available,", "__________\nProvisional\nSource: ours"]
)
def test_a_legend_and_notes_below_a_line_are_left_out(tmp_path, end):
    assert read(tmp_path, f"{TABLE}{end}\n")[0] == ROWS


def test_a_table_of_two_columns_may_have_a_note(tmp_path):
    assert read(tmp_path, "a,b\nx,1\n\nSource: the ledger,\n")[0] == ["x,1"]
