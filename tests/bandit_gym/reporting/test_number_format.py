import math

import pytest

from bandit_gym.reporting.number_format import (
    count_decimal_places,
    format_fixed_point,
    format_number,
    format_statistic,
    get_format_spec,
)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (0.0, "0.0"),
        (0.012345, "0.0123"),
        (-1.2345, "-1.23"),
        (1234.56, "1234.6"),
        (1.2345e-9, "1.23e-09"),
        (1e7, "1.00e+07"),
        (math.inf, "inf"),
        (math.nan, ""),
    ],
)
def test_format_number_keeps_three_significant_digits(value, expected):
    assert format_number(value) == expected


@pytest.mark.parametrize(
    ("error", "expected"), [(0.5, ".2f"), (0.0003, ".4f"), (1e-12, ".2f"), (math.nan, ".2f")]
)
def test_format_spec_shows_the_error_unless_it_is_floating_point_noise(error, expected):
    assert get_format_spec(1.5, error) == expected


@pytest.mark.parametrize(("resolution", "expected"), [(500, 0), (1, 0), (0.03, 2), (1e-20, 12)])
def test_decimal_place_count_is_between_0_and_12(resolution, expected):
    assert count_decimal_places(resolution) == expected


def test_fixed_point_format_has_separators_sign_and_unit():
    assert format_fixed_point(1234.56, 1, signed=True, unit="%") == "+1,234.6%"


def test_fixed_point_format_has_no_negative_zero_or_nan():
    assert format_fixed_point(-0.001, 1) == "0.0"
    assert format_fixed_point(math.nan, 1, unit="%") == "-"


@pytest.mark.parametrize(
    ("value", "expected"), [(0.123456, "0.1235"), (-12345.6, "-12,346"), (math.nan, "-")]
)
def test_format_statistic_writes_large_values_as_integers(value, expected):
    assert format_statistic(value) == expected
