"""The way to a fork server."""

import contextlib
import os
import select
import signal


class ForkPipes:
    """The two pipes to a fork server: requests go out, and the exit status of each fork comes back."""

    def __init__(self) -> None:
        (their_input, self._requests), (self._statuses, their_output) = os.pipe(), os.pipe()
        self.their_ends = [their_input, their_output]
        self._open = [*self.their_ends, self._requests, self._statuses]

    def handed_over(self) -> None:
        self._close(self.their_ends)

    def send(self, request: bytes) -> None:
        with contextlib.suppress(BrokenPipeError), open(self._requests, "wb", closefd=False) as pipe:
            pipe.write(request)

    def status_after(self, seconds: float) -> int | None:
        """The fork's exit status as soon as it comes. If the server itself has died, it is as if killed."""
        waiting = select.poll()
        waiting.register(self._statuses, select.POLLIN)
        if not waiting.poll(1000 * seconds):
            return None
        try:
            return int(os.read(self._statuses, 100))
        except ValueError:
            return -signal.SIGKILL

    def close(self) -> None:
        """The server ends when it sees that."""
        self._close(list(self._open))

    def _close(self, descriptors: list[int]) -> None:
        for descriptor in descriptors:
            self._open.remove(descriptor)
            os.close(descriptor)
