import string

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.gpufleet.core.plugins.module_utils._cdi.names import parse_name, split_name
from ansible_collections.gpufleet.core.plugins.module_utils._errors import OptionError

ALPHANUMERIC = string.ascii_letters + string.digits


def words(first, middle):
    return st.tuples(st.sampled_from(first), st.text(middle, max_size=8), st.sampled_from(ALPHANUMERIC)).map("".join)


PARTS = words(string.ascii_letters, ALPHANUMERIC + "_-.")
DEVICES = st.sampled_from(ALPHANUMERIC) | words(ALPHANUMERIC, ALPHANUMERIC + "_-.:")
NAMES = st.builds("{}/{}={}".format, PARTS, PARTS, DEVICES)


@given(PARTS, PARTS, DEVICES, st.text(" \t\r\n", max_size=2))
def test_a_legal_name_gives_back_its_parts(vendor, device_class, device, space):
    text = f"{vendor}/{device_class}={device}"
    name = parse_name("devices", space + text + space)
    assert (name.kind, name.device, str(name)) == (f"{vendor}/{device_class}", device, text)


@given(NAMES, st.integers(0, 40), st.characters(exclude_characters=ALPHANUMERIC + "_-.:") | st.sampled_from("/=\n٣"))
def test_one_foreign_character_anywhere_spoils_a_name(name, position, character):
    assert split_name(name[:position] + character + name[position:]) is None


@given(NAMES, st.sampled_from("_-.:"))
def test_no_part_starts_or_ends_with_punctuation(name, mark):
    inside = [name.replace(sign, changed) for sign in "/=" for changed in (mark + sign, sign + mark)]
    assert [split_name(text) for text in (mark + name, name + mark, *inside)] == [None] * 6


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        (0, "write vendor/class=device"),
        ("/dev/nvidia0", "write vendor/class=device"),
        ("gpu=0", "a kind is vendor/class"),
        ("nvidia.com/gpu=0,1", "a name starts and ends with a letter or digit"),
    ],
)
def test_a_refusal_names_the_option_and_the_rule(typed, words):
    with pytest.raises(OptionError, match=f"^devices: .* is not a CDI name: {words}"):
        parse_name("devices", typed)
