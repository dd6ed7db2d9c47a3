"""Small BVH files of a person, written in the ways that exporters differ in."""

import numpy as np
from scipy.spatial.transform import Rotation

_SIDE = {
    "collar": ("chest", (3, 19, 0)), "shoulder": ("collar", (13, 0, 0)), "arm_roll": ("shoulder", (14, 0, 0)),
    "elbow": ("arm_roll", (14, 0, 0)), "wrist": ("elbow", (25, 0, 0)), "knuckle": ("wrist", (9, 0, 0)),
    "finger": ("knuckle", (8, 0, 0)), "thumb": ("wrist", (5, 0, 7)), "hip": ("pelvis", (9, -6, 0)),
    "knee": ("hip", (0, -43, 0)), "ankle": ("knee", (0, -41, 0)), "ball": ("ankle", (0, -6, 12)),
    "toe": ("ball", (0, 0, 6)),
}  # fmt: skip
PERSON = {
    "pelvis": (None, (0, 95, 0)), "waist": ("pelvis", (0, 12, 0)), "chest": ("waist", (0, 14, 0)),
    "neck": ("chest", (0, 22, 0)), "head": ("neck", (0, 9, 0)), "crown": ("head", (0, 17, 0)),
    **{
        f"{side}_{name}": (f"{side}_{parent}" if parent in _SIDE else parent, (sign * x, y, z))
        for side, sign in (("right", -1), ("left", 1))
        for name, (parent, (x, y, z)) in _SIDE.items()
    },
}  # fmt: skip


def dance(frames, seed=0):
    """Each moving joint's rotations. Knees bend only backwards."""
    rng = np.random.default_rng(seed)
    spreads = {"shoulder": 40, "elbow": 30, "wrist": 15, "hip": 20, "waist": 8, "head": 15, "pelvis": 5}
    turns = {name: rng.normal(0, spreads.get(name.split("_")[-1], 0), (frames, 3)) for name in PERSON}
    for knee in "left_knee", "right_knee":
        turns[knee][:, 0] = rng.uniform(0, 70, frames)
    return {name: Rotation.from_rotvec(vectors, degrees=True) for name, vectors in turns.items()}


def true_places(turns, skeleton=PERSON):
    places, worlds = {}, {}
    for name, (parent, offset) in skeleton.items():
        worlds[name] = worlds[parent] * turns[name] if parent else turns[name]
        places[name] = places[parent] + worlds[parent].apply(offset) if parent else np.array([offset], float)
    return places


def bvh_text(turns, skeleton=PERSON, *, order="ZXY", unit=1.0, z_up=False, positions=False, rename=str):
    """With `positions`, every joint has six channels. Leaves become end sites."""
    axes = Rotation.from_euler("x", 90 * z_up, degrees=True)
    frames, lines, columns = len(turns["pelvis"]), ["HIERARCHY"], []

    def write(name):
        parent, offset = skeleton[name]
        children = [child for child in skeleton if skeleton[child][0] == name]
        offset = unit * axes.apply(offset)
        heading = f"{'JOINT' if parent else 'ROOT'} {rename(name)}" if children else "End Site"
        lines.extend([heading, "{", "OFFSET {:.8f} {:.8f} {:.8f}".format(*offset)])
        if children:
            channels = [f"{axis}position" for axis in "XYZ" if positions or not parent]
            columns.append(np.tile(offset[: len(channels)], (frames, 1)))
            columns.append((axes * turns[name] * axes.inv()).as_euler(order, degrees=True))
            channels += [f"{axis}rotation" for axis in order]
            lines.append(f"CHANNELS {len(channels)} {' '.join(channels)}")
        for child in children:
            write(child)
        lines.append("}")

    write(next(iter(skeleton)))
    lines += ["MOTION", f"Frames: {frames}", "Frame Time: 0.025"]
    return "\n".join(lines + [" ".join(f"{value:.6f}" for value in row) for row in np.hstack(columns)]) + "\n"
