"""Whatever changes, fails and is left behind, a default run gives what Python works out."""

from random import Random

import pytest

from support.texts import text_model, write_texts

pytestmark = pytest.mark.extended

WORDS = ["a", "b", "c", "d", "e", "f", ""]


@pytest.mark.parametrize("seed", range(4))
def test_chained_external_lookups_with_a_lookup_between(bench, oracle, seed):
    random, paid = Random(seed), []
    texts, kinds = ["a"], {}
    shout = {"type": "shout", "on_failure": "skip"}
    text_model(
        bench,
        texts,
        shout | {"filter": "Loud IS DISTINCT FROM 'F'", "lookups": {"kind": "Kind.kind"}},
        shout | {"column": "kind", "into": "Loud Kind"},
        relationships={"Kind": {"match": "Loud"}},
        others={"Kind": {"source": "s", "table": "kinds.csv", "key": "word"}},
    )
    for _ in range(14):
        texts = [random.choice(WORDS) if random.random() < 0.2 else each for each in texts]
        texts = texts[: max(1, len(texts) - random.randrange(2))] + random.sample(WORDS, 1)
        if random.random() < 0.7 or not kinds:
            write_texts(bench, texts)
            written = list(texts)
        if random.random() < 0.5 or not kinds:
            kinds[random.choice("ABCDE")] = random.choice("uvwxyz")
            rows = "".join(f"{word},{kind}\n" for word, kind in kinds.items())
            bench.write("kinds.csv", f"word,kind\n{rows}")
        oracle.refused = set(random.sample("abcdefuvwxyz", 5)) - set(paid)
        options = random.choice([{}, {}, {}, {"quick": True}, {"full": True}, {"transform": False}])
        bench.run(**options)
        paid += [each for each in oracle.take() if each not in oracle.refused]
        if not options:
            loud = {each: each.upper() for each in "abcdefuvwxyz" if each not in oracle.refused}
            assert bench.rows() == [
                (id_, text or None, loud.get(text), kind, loud.get(kind))
                for id_, text in enumerate(written, 1)
                for kind in [kinds.get(loud.get(text))]
                if loud.get(text) != "F"
            ]
    assert len(paid) == len(set(paid))
