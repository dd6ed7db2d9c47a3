"""Scores by pycocotools."""

import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval


def assert_equal_to_pycocotools(summary, truth_file, results_file):
    truth = COCO(truth_file)
    truth.dataset.setdefault("info", {})
    for ours, kind in (summary["boxes"], "bbox"), (summary["masks"], "segm"):
        theirs = COCOeval(truth, truth.loadRes(str(results_file)), kind)
        theirs.params.areaRng, theirs.params.maxDets = theirs.params.areaRng[:1], [100]
        theirs.evaluate()
        theirs.accumulate()
        precisions = theirs.eval["precision"][..., 0, 0]
        present = precisions[0, 0] >= 0
        names = [truth.cats[number]["name"] for number in theirs.params.catIds]
        expected = {name: precisions[..., at] for at, name in enumerate(names) if present[at]}
        assert set(ours["classes"]) == set(expected)
        for figures, table in [
            (ours, precisions[..., present]),
            *((ours["classes"][n], expected[n]) for n in expected),
        ]:
            wanted = table.mean(), table[0].mean(), table[5].mean()
            assert (figures["ap"], figures["ap50"], figures["ap75"]) == pytest.approx(wanted, abs=1e-12)
