"""How a running simulation tells of its progress, and learns that it should stop."""


class CancelledError(Exception):
    """Raised by a monitor to end the simulation that reports to it."""


class Monitor:
    """The default listens to nothing. Simulations call it at least a few times a second."""

    def advance(self, replicate_steps: int) -> None:
        """More steps are done. May raise CancelledError."""

    def compiling(self, what: str) -> None:
        """Machine code is being made that the cache on disk lacks."""
