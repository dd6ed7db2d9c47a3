"""OpenCV, which resizes, blurs and warps for the tracker and runs its robust fits."""

from lookalike.base.extras import from_extra

cv2 = from_extra("opencv", "cv2", "tracking")
