"""Finding a person in a BVH skeleton by its shape, since exporters differ in names and extra joints."""

from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple, Self

import numpy as np

from lookalike.base.errors import InputError
from lookalike.base.types import Doubles
from lookalike.geometry.directions import unit
from lookalike.pose.skeleton import dot

# From where a pair of limbs forks: to the limb's first joint, its two long bones, and on to its tip.
# They are shares of the way from the legs' fork to a toe.
_ARM, _LEG = (0.2, 0.27, 0.23, 0.14), (0.11, 0.38, 0.39, 0.14)
_SHORTEST_BONE = 0.1
_MOST_JOINTS_A_LIMB = 24
_FRAMES_MEASURED = 64
_BEND_PENALTY = 3


class Limb(NamedTuple):
    root: int
    hinge: int
    end: int
    tip: int


@dataclass(frozen=True)
class Anatomy:
    """The numbers of a skeleton's joints. Pairs are left, then right."""

    arms: list[Limb]
    legs: list[Limb]
    spine: list[int]  # From the legs' fork to that of the arms, the chest.
    head: int  # The chest, if the skeleton has no head.

    @classmethod
    def find(cls, parents: list[int], places: Doubles) -> Self:
        """From each joint's parent, and its places (joints × frames × 3)."""
        tree = _Tree(parents, places[:, :: places.shape[1] // _FRAMES_MEASURED + 1])
        tips = tree.four_tips()
        hands = max(combinations(tips, 2), key=lambda pair: tree.depths[tree.fork(*pair)])
        feet = [tip for tip in tips if tip not in hands]
        chest, pelvis = tree.fork(*hands), tree.fork(*feet)
        size = float(tree.depths[feet].mean() - tree.depths[pelvis])
        if tree.apart(chest, pelvis) <= _SHORTEST_BONE * size:
            raise InputError("its arms and legs start at one place")
        arms = [tree.limb(chest, tip, size, _ARM) for tip in hands]
        legs = [tree.limb(pelvis, tip, size, _LEG) for tip in feet]
        crowns = [leaf for leaf in tree.leaves if {tree.fork(leaf, hand) for hand in hands} == {chest}]
        head = parents[max(crowns, key=lambda leaf: tree.depths[leaf])] if crowns else chest
        head = tree.fork(head, *(leaf for leaf in crowns if tree.fork(leaf, head) != chest))
        spine = tree.path(tree.fork(pelvis, chest), chest)
        return cls(*_left_first(arms, legs, tree.places), spine, head)


class _Tree:
    def __init__(self, parents: list[int], places: Doubles) -> None:
        self.places, self.depths = places, np.zeros(len(parents))
        self.leaves = sorted(set(range(len(parents))) - set(parents))
        self._lines = [[0]]  # From the root to each joint.
        for joint, parent in enumerate(parents[1:], 1):
            self._lines.append([*self._lines[parent], joint])
            self.depths[joint] = self.depths[parent] + np.median(self._spans(joint, parent))

    def _spans(self, first: int, second: int) -> Doubles:
        return np.asarray(np.linalg.norm(self.places[first] - self.places[second], axis=1))

    def fork(self, *joints: int) -> int:
        """The last joint that leads to all of these."""
        return max(set.intersection(*(set(self._lines[joint]) for joint in joints)))

    def path(self, ancestor: int, joint: int) -> list[int]:
        return self._lines[joint][len(self._lines[ancestor]) - 1 :]

    def apart(self, first: int, second: int) -> float:
        return float(self.depths[first] + self.depths[second] - 2 * self.depths[self.fork(first, second)])

    def four_tips(self) -> list[int]:
        """The hands and feet: each leaf in turn that adds most bone to the tree that joins those before."""
        if len(self.leaves) < 4:
            raise InputError("it has fewer than four limbs")
        tips = [max(self.leaves, key=lambda leaf: self.depths[leaf])]

        def added(leaf: int) -> float:
            return min(
                self.apart(leaf, a) + self.apart(leaf, b) - self.apart(a, b) for a in tips for b in tips
            )

        while len(tips) < 4:
            tips.append(max((leaf for leaf in self.leaves if leaf not in tips), key=added))
        return tips

    def limb(self, fork: int, tip: int, size: float, shares: tuple[float, ...]) -> Limb:
        """The three joints on the way to `tip` that best cut it into bones of the usual lengths."""

        def misfit(joints: tuple[int, int, int]) -> float:
            ends = zip((fork, *joints), (*joints, tip), strict=True)
            spans = np.array([self._spans(*pair) for pair in ends]) / size
            if spans[1:3].min() < _SHORTEST_BONE:
                return np.inf
            # A true bone is straight and keeps its length, even if a twist joint lies along it.
            bent = self.apart(joints[0], joints[2]) / size - spans[1:3].sum(axis=0).mean()
            stretched = spans[1:3].std(axis=1).sum()
            return float(np.square(spans.mean(axis=1) - shares).sum() + _BEND_PENALTY * (bent + stretched))

        best = min(combinations(self.path(fork, tip)[1:_MOST_JOINTS_A_LIMB], 3), key=misfit, default=None)
        if best is None or misfit(best) == np.inf:
            raise InputError("one of its limbs lacks an upper and a lower bone")
        return Limb(*best, tip)


def _left_first(arms: list[Limb], legs: list[Limb], places: Doubles) -> tuple[list[Limb], list[Limb]]:
    """Feet and bent knees point forwards, which tells left from right."""
    hips, knees, ankles, toes = places[np.transpose(legs)]
    shoulders = places[[arm.root for arm in arms]]
    forward = np.cross(hips[0] - hips[1], unit(shoulders.mean(axis=0) - hips.mean(axis=0)))
    ahead = toes - ankles + knees - (hips + ankles) / 2
    crossed = dot(hips[0] - hips[1], shoulders[0] - shoulders[1]).sum() < 0
    backwards = dot(ahead, forward).sum() < 0
    return arms[::-1] if crossed != backwards else arms, legs[::-1] if backwards else legs
