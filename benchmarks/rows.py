"""What a race yields: rows of figures, each about one job on one data set."""

import re
from dataclasses import KW_ONLY, dataclass, field


class CannotRun(Exception):
    """This machine lacks something that the race needs. The message says what, and how to get it."""


@dataclass
class Side:
    seconds: float | None = None
    accuracy: float | None = None  # from 0 to 1
    megabytes: float | None = None


@dataclass
class Row:
    data: str = ""
    ours: Side = field(default_factory=Side)
    peer: Side = field(default_factory=Side)
    peer_name: str = ""
    _: KW_ONLY
    job: str = ""
    figures: dict[str, str] = field(default_factory=dict)  # further columns; **bold** marks a loss
    targets: dict[str, bool] = field(default_factory=dict)  # whether each is met
    faster: float | None = None  # by default the peer's seconds over ours
    is_peer_stopped: bool = False  # so its seconds are a lower bound
    table: str = ""  # rows with the same caption share a table
    headline: str = ""  # what the page's summary says of this row, in a race that times no peer

    def __post_init__(self) -> None:
        if self.faster is None and self.ours.seconds and self.peer.seconds:
            self.faster = self.peer.seconds / self.ours.seconds
        self.targets = {target: bool(is_met) for target, is_met in self.targets.items()}

    @property
    def rival(self) -> str:
        """The peer's name, without the solver and precision that won."""
        return re.match(r"scikit-learn|intelex|LIBLINEAR|napkinXC|.*", self.peer_name)[0]

    @property
    def points_ahead(self) -> float | None:
        ours, peer = self.ours.accuracy, self.peer.accuracy
        return None if ours is None or peer is None else 100 * (ours - peer)

    def aiming(self, times: float | None = None, *, points: float | None = None) -> "Row":
        """With the targets of being so many `times` faster, and at most so many `points` less accurate."""
        if times is not None:
            self.targets[f"{times:g}x"] = bool(self.faster >= times)
        if points is not None:
            target = f"within {points:g} points" if points else "as accurate"
            self.targets[target] = bool(self.ours.accuracy >= self.peer.accuracy - points / 100)
        return self


def number(value: float) -> str:
    """Three digits, and never an exponent."""
    return f"{value:,.0f}" if value >= 100 else f"{float(f'{value:.3g}'):.8f}".rstrip("0").rstrip(".")


def times(ratio: float) -> str:
    shown = f"{ratio:.{0 if ratio >= 25 else 1 if ratio >= 1 else 2}f}"
    return f"{shown.removesuffix('.0') if ratio >= 10 else shown}x"


def bold(text: str, is_loss: bool = True) -> str:
    return f"**{text}**" if is_loss else text


def both(ours: float | None, peer: float | None, shown=number, is_more_better: bool = False) -> str:
    """Our figure, then the peer's: in bold if it is better, as far as the digits show."""
    if ours is None or peer is None:
        return shown(ours) if ours is not None else "" if peer is None else f"–, {shown(peer)}"
    is_loss = shown(ours) != shown(peer) and (peer > ours) == is_more_better
    return f"{shown(ours)}, {bold(shown(peer), is_loss)}"
