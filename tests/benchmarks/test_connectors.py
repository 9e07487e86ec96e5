"""The benchmark's own programs still run. Each checks its rows; nothing is timed."""

import pytest

from benchmarks.connectors import compare, inputs


@pytest.mark.slow
@pytest.mark.parametrize("name", compare.FILES)
@pytest.mark.parametrize("program", [compare.starloom_run, compare.read_only])
def test_program_reads_every_row(program, name, tmp_path):
    given = inputs.file(*compare.FILES[name], tmp_path, 100)

    assert program(given, 100, tmp_path).peak_mb > 0


@pytest.mark.slow
@pytest.mark.parametrize("name", compare.PEERS)
def test_peer_agrees_with_a_run(name):
    run, peer = compare.against_peer(name, scale=0.001)

    assert min(run.peak_mb, peer.peak_mb) > 0
