"""A clock that only counted work moves."""

import time


class WorkClock:
    """Takes the place of `time.monotonic`."""

    def __init__(self, monkeypatch):
        self.now, self._monkeypatch = 0.0, monkeypatch
        monkeypatch.setattr(time, "monotonic", lambda: self.now)

    def charge(self, owner, name, seconds):
        """Let each call of a function take `seconds(*its_arguments)`."""
        function = getattr(owner, name)

        def charged(*arguments, **options):
            self.now += seconds(*arguments)
            return function(*arguments, **options)

        self._monkeypatch.setattr(owner, name, charged)
