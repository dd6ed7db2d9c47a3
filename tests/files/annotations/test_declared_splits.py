"""Splits that are declared in other files and places than data.yaml and train.txt in the set's folder."""

import pytest

from lookalike.base.errors import InputError
from lookalike.files.annotations import read_annotations
from tests.files.annotations.sets import pictures, stems, write, yolo_set


def write_all(files):
    for name, content in files.items():
        write(f"set/{name}", content)


@pytest.mark.parametrize(
    "files",
    [
        {"meta/train.txt": "1\n3", "meta/val.txt": "2"},
        {"labels/trainval.txt": "1 7 1 1\n2 7 1 1\n3 7 1 1", "labels/val.txt": "2 7 1 1"},
        {"splits/fold0/train.txt": "1\n3", "splits/fold0/val.txt": "2"},
        {"TrainList.txt": "1\n3", "ValList.txt": "2"},
        {"test.txt": "4", "splits/train.txt": "1\n3", "splits/val.txt": "2"},
        {"train.csv": ",id\n0,1\n1,3", "val.csv": ",id\n3,2"},
        {"train.csv": "1.png,cat\n3.png,dog", "val.csv": "2.png,cat"},
        {"metadata.csv": "image_id,Split\n1,train\n2,valid\n3,train\n4,test"},
        {"splits.json": {"train": [1, 3], "val": ["images/2.png"]}},
    ],
)
def test_lists_of_any_place_and_form(files):
    yolo_set(*(f"set/images/{number}" for number in range(1, 5)))
    write_all(files)
    assert (stems("set", "train"), stems("set", "val")) == ("13", "2")


def test_logs_and_the_lists_of_another_set_split_nothing():
    yolo_set("set/images/1", "set/images/2", "set/more/images/3")
    write_all({"logs/train.txt": "epoch loss\n1 0.52\n7 0.4\n8 0.3", "more/train.txt": "3"})
    assert stems("set/images", "train") == "12"


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"folds/a/val.txt": "1", "folds/b/val.txt": "2"}, "split the set in different ways"),
        ({"train.txt": "first", "val.txt": "second"}, "train.txt names none of the images"),
    ],
)
def test_lists_that_cannot_be_followed_stop_training(files, message):
    yolo_set("set/images/1", "set/images/2")
    write_all(files)
    with pytest.raises(InputError, match=message):
        read_annotations("set", "train")


@pytest.mark.parametrize(
    "files",
    [
        {"cups.yaml": "train: images/mon\nval: images/tue", "run.yaml": "train: fast\nval: slow"},
        {"cups.yaml": "train: images/mon\nval: images/tue\nnc: 1", "yolov5s.yaml": "nc: 80\nbackbone: []"},
        {
            "configs/cups.yaml": "train: /content/images/mon\nval: /content/images/tue",
            "configs/x.yml": "nc: [",
        },
        {"cfg/cups.data": "train = x/1.txt\nvalid = x/2.txt", "x/1.txt": "mon/a.png", "x/2.txt": "tue/b.png"},
    ],
)
def test_settings_of_any_name_among_those_of_other_programs(files):
    yolo_set("set/images/mon/a", "set/images/tue/b")
    write_all(files)
    for data in ("set", f"set/{next(iter(files))}"):
        assert (stems(data, "train"), stems(data, "val")) == ("a", "b")


@pytest.mark.parametrize(("train", "val"), [("TrainDataset", "ValDataset"), ("train", "dev")])
def test_other_names_of_folders(train, val):
    yolo_set(f"set/{train}/images/a", f"set/{val}/images/b")
    assert (stems("set", "train"), stems("set", "val")) == ("a", "b")


@pytest.mark.parametrize(("heading", "val"), [("set", "VALIDATE"), ("partition", "dev")])
def test_other_words_in_a_table_of_boxes(heading, val):
    pictures("a.png", "b.png")
    write("boxes.csv", f"{heading},image,xmin,ymin,xmax,ymax\nTRAIN,a.png,1,1,9,9\n{val},b.png,1,1,9,9")
    assert (stems(".", "train"), stems(".", "val")) == ("a", "b")
