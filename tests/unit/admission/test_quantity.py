import math
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st
from kubernetes.utils.quantity import parse_quantity

from ansible_collections.gpufleet.core.plugins.module_utils._kube.quantity import (
    QuantityError,
    milli_units,
    whole_units,
)

SUFFIXES = {
    "": 1,
    **{letter: Fraction(1000) ** power for power, letter in enumerate("num_kMGTPE", -3) if letter != "_"},
    **{f"{letter}i": 1024**power for power, letter in enumerate("KMGTPE", 1)},
    **{f"{letter}{power:{sign}}": Fraction(10) ** power for letter in "eE" for power in (-7, 0, 3) for sign in "+-"},
}
NUMBERS = st.from_regex(r"[0-9]{1,9}(\.[0-9]{0,6})?|\.[0-9]{1,6}", fullmatch=True)


@pytest.mark.parametrize(
    ("quantity", "expected"),
    [(2, 2), (2.0, 2), ("2000m", 2), ("2001m", 3), ("1k", 1000), ("1E", 10**18), ("1E3", 1000), ("-1m", -1), ("0", 0)],
)
def test_examples(quantity, expected):
    assert whole_units(quantity) == expected


@given(NUMBERS, st.sampled_from(sorted(SUFFIXES)))
def test_a_quantity_is_its_number_times_its_suffix_rounded_up(number, suffix):
    exact = Fraction(number) * SUFFIXES[suffix]
    assert whole_units(f"+{number}{suffix}") == math.ceil(exact) == -whole_units(f"-{number}{suffix}")
    assert milli_units(number + suffix) == math.ceil(exact * 1000)


@given(st.integers(0, 10**6), st.sampled_from(["", "n", "m", "k", "G", "Ki", "Ti", "e2"]))
def test_it_agrees_with_the_kubernetes_package(number, suffix):
    assert whole_units(f"{number}{suffix}") == math.ceil(parse_quantity(f"{number}{suffix}"))


@pytest.mark.parametrize(
    "junk",
    [
        "",
        ".",
        "Gi",
        "1K",
        "1ki",
        "1 Gi",
        "1GB",
        "1e",
        "1e999999",
        "\u0662",
        "1_0",
        "9" * 5000,
        True,
        None,
        [1],
        math.inf,
    ],
    ids=lambda junk: ascii(junk)[:12],
)
def test_what_is_no_quantity_is_refused(junk):
    with pytest.raises(QuantityError, match="not a Kubernetes quantity"):
        whole_units(junk)


@given(st.text("0123456789.+-eEikmGK ", max_size=8))
def test_any_text_is_read_or_refused(text):
    try:
        assert abs(whole_units(text)) == -(-abs(milli_units(text)) // 1000)
    except QuantityError as error:
        assert repr(text) in str(error)
