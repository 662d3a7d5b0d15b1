"""A short, seeded run of what `make fuzz` runs for long."""

import random

import pytest

from tests.fuzz.models import load_anything
from tests.fuzz.readers import SEEDS, read_anything


def mutated(content, chance):
    content = bytearray(content)
    for _ in range(chance.randint(1, 3)):
        at, other = chance.randrange(len(content)), chance.randrange(len(content))
        piece = chance.choice([b"", content[other : other + chance.randint(1, 9)], chance.randbytes(1), b"9" * 12])
        content[at : at + chance.randint(0, 3)] = piece
    return bytes(content)


@pytest.mark.parametrize("format", SEEDS)
def test_a_damaged_data_file_gives_a_sound_table_or_a_clear_error(format, tmp_path):
    chance, path = random.Random(0), tmp_path / "data"
    assert all(read_anything(format, seed, path) for seed in SEEDS[format])
    assert {read_anything(format, mutated(chance.choice(SEEDS[format]), chance), path) for _ in range(300)} == {
        True,
        False,
    }


def test_a_changed_model_with_a_matching_seal_works_or_gives_a_clear_error(tmp_path):
    chance = random.Random(0)
    assert {load_anything(chance.randbytes(48), tmp_path / "model") for _ in range(300)} == {True, False}
