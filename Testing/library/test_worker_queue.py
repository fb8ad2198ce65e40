from NoduleClassifierLib.worker.messages import Failure, NeedsWiderBlock, Progress, reply_in, reply_line
from NoduleClassifierLib.worker.queue import RequestQueue


class Job:
    def __init__(self, key):
        self.key = key


def test_one_request_runs_at_a_time_and_a_failed_or_cancelled_one_is_not_sent_again():
    wanted, sent, answers = [Job("a"), Job("b"), Job("c")], [], []
    queue = RequestQueue(
        lambda: wanted, sent.append, lambda job, answer: answers.append(job.key), lambda: None
    )
    for reply in (Progress("outlining"), Failure("broken")):
        queue.advance()
        queue.receive(reply_in(reply_line(reply).strip()))
    queue.advance()
    queue.cancel("Cancelled.", Job)
    queue.receive(NeedsWiderBlock())
    queue.advance()
    assert ([job.key for job in sent], answers, queue.running) == (["a", "b"], ["a"], None)
    assert queue.failures == {"a": "broken", "b": "Cancelled.", "c": "Cancelled."}
