import pytest

from benchmarks import solving


@pytest.fixture
def search(monkeypatch):
    """A solver is the effort that it needs and its seconds for each unit, so no clock is read."""
    monkeypatch.setattr(solving, "WINNERS", solving.Winners())
    monkeypatch.setattr(solving, "timed", lambda work: work())

    def run(solvers):
        calls = []

        def peer(name, needed, pace):
            return name, lambda effort: calls.append((name, effort)) or (pace * effort, effort >= needed)

        best = solving.fastest_peer("problem", [peer(name, *own) for name, own in solvers.items()], bool)
        return best, calls

    return run


@pytest.mark.parametrize("remembered", [None, ("slow", 50), ("quick", 1), ("quick", 95), ("quick", 900), ("gone", 7)])
@pytest.mark.parametrize("needed", [1, 3, 100])
def test_the_quickest_solver_wins_at_its_least_effort_whatever_is_remembered(search, remembered, needed):
    if remembered:
        solving.WINNERS.earlier["problem"] = dict(zip(("solver", "effort"), remembered, strict=True))
    best, _ = search({"slow": (50, 5.0), "never": (10**6, 1e-4), "quick": (needed, 2.0)})
    assert best.name == "quick"
    assert needed <= best.effort <= needed / 0.9
    assert solving.WINNERS.found["problem"] == {"solver": "quick", "effort": best.effort}


@pytest.mark.parametrize("single", [(100, 2.0), (10**6, 1e-3)], ids=["is slower", "stalls"])
def test_double_precision_can_beat_single(search, single):
    best, _ = search({"other": (100, 3.0), "sag, float32": single, "sag, float64": (100, 1.5)})
    assert best.name == "sag, float64"


def test_a_settled_winner_is_the_only_solver_tried(search):
    solving.WINNERS.earlier["problem"], solving.WINNERS.are_settled = {"solver": "quick", "effort": 100}, True
    _, calls = search({"slow": (50, 5.0), "quick": (100, 2.0)})
    assert calls == [("quick", 1), ("quick", 100), ("quick", 90)]
