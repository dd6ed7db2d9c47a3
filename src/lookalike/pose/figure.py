"""Random figures: a build and clothes for each pose, as capsules for the renderer. Lengths are cm."""

import numpy as np

from lookalike.base.types import Array, Doubles
from lookalike.geometry.directions import unit
from lookalike.pose import clips

_LEFT_RIGHT = np.array([[1.0], [-1.0]])
_SKINS = np.array([[0.33, 0.21, 0.15], [0.98, 0.82, 0.72]])
_HAIRS = np.array([[0.04, 0.03, 0.03], [0.7, 0.55, 0.35]])


def figures(directions: Doubles, rng: np.random.Generator) -> tuple[Doubles, Doubles]:
    """The joints (count × 15 × 3) and capsules of adults about 170 cm tall, with the pelvis at the origin."""
    count = len(directions)

    def vary(low: float, high: float) -> Doubles:
        return rng.uniform(low, high, (count, 1, 1))

    def pointing(bones: int | slice) -> Doubles:
        return directions[:, bones].reshape(count, -1, 3)

    def dyed(chance_striped: float) -> Doubles:
        colour = vary(0.05, 0.95) + vary(0, 0.35) * rng.uniform(-1, 1, (count, 1, 3))
        stripes = vary(2, 7), vary(0.1, 0.6) * (vary(0, 1) < chance_striped)
        return np.concatenate([colour.clip(0.02, 1), *stripes], axis=2)

    def plain(colours: Doubles, blend: Doubles) -> Doubles:
        return np.pad(colours[0] + blend * (colours[1] - colours[0]), [(0, 0), (0, 0), (0, 2)])

    back, arm, leg = vary(0.94, 1.06), vary(0.95, 1.05), vary(0.95, 1.05)
    girth, belly, breadth = vary(0.85, 1.25), vary(0.9, 1.2), vary(0.9, 1.1)
    crown, gaze, across = pointing(clips.CROWN), pointing(clips.GAZE), pointing(clips.SHOULDER_LINE)
    pelvis, hips = np.zeros((count, 1, 3)), vary(8, 10) * _LEFT_RIGHT * pointing(clips.HIP_LINE)
    waist = 24 * back * pointing(clips.LOWER_BACK)
    neck = waist + 25 * back * pointing(clips.UPPER_BACK)
    head = neck + 9 * pointing(clips.UPPER_BACK) + 10 * crown + 2 * gaze
    shoulders = neck + 17 * breadth * _LEFT_RIGHT * across
    elbows = shoulders + 29 * arm * pointing(clips.UPPER_ARMS)
    wrists = elbows + 25 * arm * pointing(clips.FOREARMS)
    knees = hips + 42 * leg * pointing(clips.THIGHS)
    ankles = knees + 41 * leg * pointing(clips.SHINS)
    joints = np.concatenate([pelvis, neck, head, shoulders, elbows, wrists, hips, knees, ankles], axis=1)

    skin, hair = plain(_SKINS, vary(0, 1)), plain(_HAIRS, vary(0, 1) ** 2)
    shirt, trousers, shoes = dyed(0.3), dyed(0.1), dyed(0)
    sleeves, hems = vary(0, 2.8), vary(0.5, 4)  # In bones from the shoulder and from the hip.
    sleeve, baggy, skirt = girth * vary(1, 1.15), girth * vary(1, 1.2), vary(0, 1) < 0.12
    flanks = waist + 2.5 * belly * _LEFT_RIGHT * unit(hips[:, :1] + 9 * across)
    ribs = neck - 7 * pointing(clips.UPPER_BACK) + 6 * breadth * _LEFT_RIGHT * across
    eyes = head + 7 * gaze + 1.5 * crown + 3.2 * _LEFT_RIGHT * np.cross(crown, gaze)
    between_knees = unit(knees.sum(axis=1, keepdims=True))
    heels, scalp = ankles + 3 * pointing(clips.SHINS), head + 2.5 * crown - 1.5 * gaze

    def part(
        start: Array,
        end: Array,
        first: Array | float,
        last: Array | float,
        cloth: Array,
        cover: Array | int = 2,
    ) -> Doubles:
        shape = np.broadcast_shapes(start.shape, end.shape)[:2]
        columns = start, first, end, last, cloth[..., :3], skin[..., :3], cover, cloth[..., 3:]
        return np.concatenate([np.broadcast_to(c, (*shape, *(np.shape(c)[2:] or [1]))) for c in columns], 2)

    capsules = [
        part(hips[:, :1] * 0.7, hips[:, 1:] * 0.7, 10.5 * girth, 10.5 * girth, trousers),
        part(0.45 * hips + 0.35 * waist, flanks, 10.5 * girth, 10 * girth * belly, shirt),
        part(flanks, ribs, 10 * girth * belly, 10 * girth, shirt),
        part(neck + 2 * pointing(clips.UPPER_BACK), shoulders, 6.5 * girth, 5.2 * sleeve, shirt),
        part(pelvis, skirt * vary(18, 28) * between_knees, 1 + 12 * skirt, 1 + 16 * skirt, trousers),
        part(neck, head, 5.2, 4.8, skin),
        part(head - 4.5 * crown + 1.5 * gaze, head + 2 * crown, 6.3, 8.5, skin),
        part(scalp, scalp - 3 * gaze - vary(1, 13) * crown, vary(8.6, 9.6), 6.5, hair),
        part(head + 7 * gaze, head + 9.3 * gaze - 2.5 * crown, 1.2, 1.5, skin),
        part(eyes, eyes, 1.5, 1.5, 0.3 * hair),
        part(shoulders, elbows, 5.2 * sleeve, 4 * sleeve, shirt, sleeves),
        part(elbows, wrists, 4 * sleeve, 2.7 * sleeve, shirt, sleeves - 1),
        part(wrists, wrists + 12 * pointing(clips.HANDS), 2.6, 3.2, skin),
        part(hips, knees, 8.3 * baggy, 5.6 * baggy, trousers, hems),
        part(knees, ankles, 5.6 * baggy, 3.6 * baggy, trousers, hems - 1),
        part(heels, ankles + 16 * pointing(clips.FEET), 4.3, 3.4, shoes),
    ]
    return joints, np.concatenate(capsules, axis=1)
