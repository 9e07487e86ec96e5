import pydantic
import pytest

from starloom import Duration, Options
from starloom.plugin.loading import lookback_of


class Job(Options):
    pause: Duration


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("2 hours", 7_200),
        ("1.5 Days", 129_600),
        ("15m", 900),
        ("10 min", 600),
        (" 30  s ", 30),
        ("week", 604_800),
        ("0 seconds", 0),
    ],
)
def test_every_option_reads_a_time_alike(text, seconds):
    assert Job(pause=text).pause.length.total_seconds() == seconds
    assert lookback_of(text).total_seconds() == seconds


@pytest.mark.parametrize("text", ["", "15", "1 month", "-1 hour", "1h 30m", "9999999999999 days"])
def test_other_text_is_refused_with_the_options_name(text):
    with pytest.raises(pydantic.ValidationError, match=f"`pause` cannot be '{text}'"):
        Job(pause=text)
