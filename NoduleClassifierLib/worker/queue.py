"""Which request the worker runs next, and what became of the others."""

from collections.abc import Callable, Iterable
from types import UnionType

from NoduleClassifierLib.worker.messages import Answer, Failure, Progress, Request


class RequestQueue:
    """It holds no list: `wanted` yields what is needed right now, so nothing stale is ever sent."""

    def __init__(
        self,
        wanted: Callable[[], Iterable[Request]],
        send: Callable[[Request], None],
        on_answer: Callable[[Request, Answer], None],
        on_progress: Callable[[], None],
    ) -> None:
        self._wanted, self._send, self._on_answer, self._on_progress = wanted, send, on_answer, on_progress
        self.running: Request | None = None
        self.progress = Progress("")
        self.failures: dict[str, str] = {}  # by `Request.key`; these are not tried again

    def advance(self) -> None:
        """Send the next request, unless one is running."""
        if self.running is None:
            self.progress = Progress("")
            self.running = next(
                (request for request in self._wanted() if request.key not in self.failures), None
            )
            if self.running:
                self._send(self.running)

    def receive(self, reply: Progress | Answer) -> None:
        if self.running is None:  # it was cancelled
            return
        if isinstance(reply, Progress):
            self.progress = reply
            self._on_progress()
            return
        request, self.running = self.running, None
        if isinstance(reply, Failure):
            self.failures[request.key] = reply.reason
        self._on_answer(request, reply)

    def cancel(self, reason: str, kind: type[Request] | UnionType) -> None:
        """Forget the running request, and give up all wanted ones of this kind."""
        self.running = None
        self.failures = {
            request.key: reason for request in self._wanted() if isinstance(request, kind)
        } | self.failures
