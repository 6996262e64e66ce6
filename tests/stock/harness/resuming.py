"""What the tests of resuming, the soak and the faults share."""

from harness.bare import Kind

ON_GAP = "spillway.session.on_gap"


async def messages(client, confirm=True):
    """A bare client's messages, until its connection ends. With `confirm` it answers PINGs."""
    try:
        while (frame := await client.read_frame())[0] != Kind.CLOSE:
            if frame[0] == Kind.MESSAGE:
                yield client.decode(frame[1])
            elif frame[0] == Kind.PING and confirm:
                await client.write(client.frame(frame[1], Kind.PONG))
    except (EOFError, ConnectionError):
        return


class Ledger:
    """One client's account of events that are numbered from 0, over all of its connections.

    A new connection may begin with repeats. Apart from that, each event follows the one before,
    unless gap notices between them cover the difference.
    """

    def __init__(self):
        self.joins = []  # whether each was resumed
        self.notices = []
        self.publications = {}  # by number; None where the client does not show it
        self.due = 0
        self.repeats = 0
        self.faults = []
        self._previous = None  # on this connection
        self._excused = 0

    def on_join(self, resumed):
        self.joins.append(resumed)
        self._previous = None

    def on_gap(self, notice):
        self.notices.append(notice)
        self._excused += float("inf") if notice.get("dropped") is None else notice["dropped"]

    def on_event(self, number, publication):
        if self._previous is not None and number <= self._previous:
            self.faults.append(f"{number} came after {self._previous} on one connection")
        self._previous = number
        if number >= self.due:
            if number - self.due > self._excused:
                self.faults.append(f"{self.due} to {number - 1} were lost in silence")
            self.publications[number] = publication
            self.due, self._excused = number + 1, 0
        elif number not in self.publications:
            self.faults.append(f"{number} came first after {self.due - 1}")
        elif self.publications[number] != publication:
            self.faults.append(f"{number} came again with another publication id")
        else:
            self.repeats += 1
