"""What a detector finds."""

from dataclasses import dataclass, field

from lookalike.base.types import Bools, Doubles
from lookalike.geometry.cameras import Camera
from lookalike.geometry.poses import Pose


@dataclass(frozen=True, eq=False)
class Detection:
    """One object. Places are in pixels of the upright, full-size image."""

    label: str
    score: float
    """From 0 to 1."""
    box: tuple[float, float, float, float]
    """x0, y0, x1, y1."""
    mask: Bools | None = field(default=None, repr=False)
    """Height × width of the whole image."""
    pose: Pose | None = field(default=None, repr=False)
    camera: Camera | None = field(default=None, repr=False)
    """The camera under which `pose` holds."""
    edges: Doubles | None = field(default=None, repr=False)
    """The visible edges of a posed mesh: n × 2 ends × (x, y)."""

    def as_json(self) -> dict[str, object]:
        """What `lookalike detect --json` prints."""
        box = [round(side, 2) for side in self.box]
        record: dict[str, object] = {"label": self.label, "score": self.score, "box": box}
        if self.pose and self.camera:
            record["pose"] = {**self.pose.as_json(), "focal": self.camera.focal}
        return record
