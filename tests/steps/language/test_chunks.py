from hypothesis import given, settings, strategies as st

from starloom_language.chunks import LONGEST, split

RUNS = st.tuples(
    st.sampled_from(["a", " ", "word ", "End. ", "\n", "。", "😀"]), st.integers(1, 3000)
)
TEXTS = st.lists(RUNS, max_size=8).map(lambda runs: "".join(text * times for text, times in runs))


@settings(max_examples=60)
@given(TEXTS, st.sampled_from([0, 400]))
def test_every_stretch_as_long_as_the_overlap_is_whole_in_a_piece(text, overlap):
    chunks = split(text, overlap)
    for start, chunk in chunks:
        assert 0 < len(chunk.strip()) <= len(chunk) <= LONGEST
        assert text[start : start + len(chunk)] == chunk
    for at in range(0, len(text), 7):
        stretch = text[at : at + max(overlap, 1)]
        if stretch.strip():
            assert any(s <= at and at + len(stretch) <= s + len(chunk) for s, chunk in chunks)


def test_a_cut_falls_after_a_sentence_and_text_at_the_limit_is_not_cut():
    assert [len(text) for _, text in split("One two three. " * 400)] == [5115, 885]
    assert len(split("a" * 5120)) == 1
