import pytest

from node.common.times import now, parse_time
from protocol.errors import InvalidInput

MARCH_4 = 1_772_582_400_000_000


@pytest.mark.parametrize(
    "text",
    [
        "2026-03-04T00:00Z",
        "2026-03-04t02:00+02:00",
        " 2026-03-04 00:00:00.000z",
        "1772582400",
        1772582400.0,
    ],
)
def test_spellings_of_one_moment(text):
    assert parse_time(text) == MARCH_4


def test_a_year_or_a_month_is_a_date_and_not_epoch_seconds():
    assert (
        parse_time("2021")
        == parse_time("2021-01")
        == parse_time("20210101")
        == parse_time("2021-01-01")
    )


def test_a_span_counts_backwards_unless_it_is_an_expiry():
    week = 7 * 86_400_000_000
    assert parse_time("7d") == pytest.approx(now() - week, abs=60e6)
    assert parse_time("1w", ahead=True) == pytest.approx(now() + week, abs=60e6)


@pytest.mark.parametrize(
    "text", ["", "soon", "01/02/2024", "2026-13-01", "1772582400000", "9" * 400 + "d", float("nan")]
)
def test_an_unreadable_time_is_an_error(text):
    with pytest.raises(InvalidInput, match="cannot read the time"):
        parse_time(text)
