"""Random sequences of loads, against the states that were loaded."""

import random
from collections import Counter
from datetime import timedelta

import pytest

from support.history import day

pytestmark = pytest.mark.extended

STEPS = {
    "All": {},
    "Tracked": {"track": "tier"},
    "Archive": {"deleted": "keep"},
    "Ledger": {"mode": "compensating", "measures": "amount"},
    "Daily": {"mode": "snapshot"},
}
SEEDS = [1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 12))]


def changed(state, chance):
    """Id → (tier, amount). Few values, so that rows often return to what they were."""
    state = dict(state)
    for id_ in chance.sample(range(1, 40), 20):
        state[id_] = chance.choice([None, "gold", "iron"]), chance.choice([None, 1, -2])
        if chance.random() < 0.3:
            del state[id_]
    return state


@pytest.mark.parametrize("seed", SEEDS)
def test_history_holds_every_state_that_was_loaded(bench, seed):
    source = {"source": "s", "table": "t.csv", "key": "id"}
    pipelines = {n: {"from": "In", "steps": {"type": "history", **s}} for n, s in STEPS.items()}
    bench.model(sources={"s": {"type": "csv", "path": "."}}, pipelines={"In": source, **pipelines})
    chance, clock, state, archive = random.Random(seed), day(1), {}, {}
    states, archives = {}, {}
    for hours in [0, *chance.sample([0, 0, 5, 24, 49], 5)]:
        clock, state = clock + timedelta(hours=hours), changed(state, chance)
        states[clock] = state
        archive = archives[clock] = archive | state
        lines = [f"{id_},{tier or ''},{amount or ''}\n" for id_, (tier, amount) in state.items()]
        bench.write("t.csv", "".join(["id,tier,amount\n", *lines]))
        bench.run(as_of=clock, full=chance.random() < 0.2)

    def in_force(name, moment, columns="id, tier, amount"):
        """A list, so that two revisions of one key at one instant would show."""
        return bench.query(
            f"SELECT {columns} FROM warehouse.{name} WHERE RevisionStart <= '{moment}' "
            f"AND coalesce('{moment}' < RevisionEnd, true) ORDER BY id"
        )

    def listed(state):
        return [(id_, *state[id_]) for id_ in sorted(state)]

    for moment, state in states.items():
        assert in_force("All", moment) == in_force("Ledger", moment) == listed(state)
        assert in_force("Archive", moment) == listed(archives[moment])
        assert in_force("Tracked", moment, "id, tier") == [row[:2] for row in listed(state)]
        sums = Counter()
        for tier, amount in state.values():
            sums[tier] += amount or 0
        assert set(
            bench.query(
                f"SELECT tier, sum(amount) FROM warehouse.Ledger WHERE RevisionStart <= '{moment}' "
                "GROUP BY tier HAVING sum(amount) <> 0"
            )
        ) == {item for item in sums.items() if item[1]}
    assert in_force("Tracked", clock) == listed(state)

    sequence = list(states.values())
    pairs = list(zip([{}, *sequence], sequence, strict=False))
    opened = sum(new[id_] != old.get(id_) for old, new in pairs for id_ in new)
    assert len(bench.rows("All")) == opened

    days = [day(1).date() + timedelta(n) for n in range((clock - day(1)).days + 1)]
    ends = {each: states[max(m for m in states if m.date() <= each)] for each in days}
    assert bench.rows("Daily", "SnapshotDate, id, tier, amount") == [
        (each, *row) for each in days for row in listed(ends[each])
    ]

    before = [bench.rows(name) for name in STEPS]
    bench.run(as_of=clock + timedelta(seconds=1), full=True)
    assert [bench.rows(name) for name in STEPS] == before
