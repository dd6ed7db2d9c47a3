"""When the frames of a video with a variable frame rate are shown."""

from dataclasses import dataclass, field

import numpy as np

_HIGHEST_RATE = 120.0  # Unless the video is faster on average.
_LONGEST_PAUSE = 600.0  # Seconds. A longer one is a jump in the clock.


@dataclass
class Timeline:
    rate: float
    """A steady rate that is high enough to show the frames at their times."""
    last_duration: float
    """For how many seconds the last frame is shown."""
    starts: list[float] = field(default_factory=list)
    """The time of each frame that has been decoded so far, in seconds from the first."""
    _clock: float | None = None

    def add(self, stamp: float | None) -> None:
        """Enter the next frame by its time in the file. Without a usable one, it follows at the rate."""
        step = 1 / self.rate
        if self._clock is None:
            self._clock = stamp or 0.0
        elif stamp is not None and stamp > self._clock:
            step, self._clock = min(stamp - self._clock, _LONGEST_PAUSE), stamp
        else:
            self._clock += step
        self.starts.append(self.starts[-1] + step if self.starts else 0.0)


def timeline_for(times: list[float], rate: float, promised: int) -> Timeline | None:
    """An empty timeline for frames at these times, or None if the header's `rate` describes them."""
    starts = np.unique([time for time in times if time >= 0])  # Earlier ones are edited out.
    if len(starts) < 2 or np.abs((starts - starts[0]) * rate - np.arange(len(starts))).max() < 0.5:
        return None
    steps = np.diff(starts)
    briskest = 1 / float(np.quantile(steps, 0.02))
    steady = rate if abs(briskest / rate - 1) < 0.05 else min(briskest, max(_HIGHEST_RATE, 1 / steps.mean()))
    if abs(steady - round(steady)) < steady / 50:  # Times in whole milliseconds make 30 look like 30.3.
        steady = round(steady)
    # A header that counts the frames rightly gives their average rate, and so the whole length.
    rest = promised / rate - float(starts[-1] - starts[0]) if promised == len(starts) else 0.0
    last_duration = rest if 0 < rest < _LONGEST_PAUSE else float(np.median(steps))
    return Timeline(max(1.0, round(float(steady), 2)), last_duration)
