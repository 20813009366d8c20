"""How a run tells of its progress, and learns that it should stop."""


class CancelledError(BaseException):
    """Raised by a monitor to end the simulation that reports to it."""


class Monitor:
    """The default listens to nothing. `advance` and `say` are called from any thread."""

    def begin(self, experiments: int) -> None:
        """This many experiments will be run."""

    def expect(self, replicate_steps: int) -> None:
        """More work has been queued."""

    def advance(self, replicate_steps: int) -> None:
        """More work is done. Simulations call this at least a few times a second."""

    def finish(self, experiments: int) -> None:
        """More experiments have their verdicts."""

    def say(self, message: str) -> None:
        """Something that explains a wait, such as compiling."""
