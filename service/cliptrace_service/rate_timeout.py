"""A timeout that enforces a minimum transfer rate."""


class RateTimeout:
    """Waiting reduces `remaining_s`, and each `min_bytes_per_s` bytes received add one second.

    `remaining_s` never exceeds `idle_s`: a pause of `idle_s` always expires it, and a fast start
    earns no credit for a slow remainder.
    """

    def __init__(self, idle_s: float, min_bytes_per_s: int) -> None:
        self._idle_s = idle_s
        self._min_bytes_per_s = min_bytes_per_s
        self.remaining_s = idle_s

    def record_transfer(self, byte_count: int, waited_s: float) -> None:
        """Update `remaining_s` for `byte_count` bytes that arrived after `waited_s` seconds."""
        credit_s = byte_count / self._min_bytes_per_s
        self.remaining_s = min(self._idle_s, self.remaining_s - waited_s + credit_s)
