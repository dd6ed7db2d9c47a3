import csv
import datetime

import numpy as np
import openpyxl
import pytest

from lookalike import LookalikeError
from lookalike.files.tables import read_table
from tests.files.damage import read_or_refused

CLEAN = [("a.jpg", {"kind": "cat", "size": "1.5"}), ("b.jpg", {"kind": "dog", "size": "1200.25"})]


def recognize(cell):
    return cell.endswith(".jpg")


def read(path):
    return [(row.key, row.values) for row in read_table(path, recognize)]


def saved(tmp_path, content, name="labels.csv"):
    path = tmp_path / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


@pytest.mark.parametrize(
    "text",
    [
        "image,kind,size\na.jpg,cat,1.5\nb.jpg,dog,1200.25",
        "\ufeffimage,kind,size\r\na.jpg,cat,1.5\r\nb.jpg,dog,1200.25\r\n",
        "image,kind,size\ra.jpg,cat,1.5\rb.jpg,dog,1200.25\r",
        "image\tkind\tsize\na.jpg\tcat\t1.5\nb.jpg\tdog\t1200.25\n",
        "sep=;\nimage;kind;size\na.jpg;cat;1,5\nb.jpg;dog;1.200,25\n",
        "sep=:\r\nimage:kind:size\r\na.jpg:cat:1.5\r\nb.jpg:dog:1,200.25\r\n",
        "size;kind;image\n1,5;cat;a.jpg\n1\xa0200,25;dog;b.jpg\n",
        "Pets, 2024, by Kim,\n\n,,,\nphoto,kind,size,\na.jpg,cat,1.5,\n,,,\nb.jpg,dog,1200.25,\n\n",
        "Notes on a.jpg,,\nimage,kind,size\na.jpg,cat,1.5\nb.jpg,dog,1200.25\n",
        ' image , kind ,size\na.jpg, "cat", 1.5\n b.jpg ,dog\xa0,1200.25\n',
        ",image,kind,size\n0,a.jpg,cat,1.5\n1,b.jpg,dog,1200.25\n",
        ",kind,size\na.jpg,cat,1.5\nb.jpg,dog,1200.25\n",
        "image,kind,size\na.jpg,cat,1.5\nimage,kind,size\nb.jpg,dog,1200.25\n",
    ],
)
def test_text_as_people_save_it(tmp_path, text):
    assert read(saved(tmp_path, text)) == CLEAN


@pytest.mark.parametrize(
    ("encoding", "labels"),
    [
        *(
            ("cp1252", each)
            for each in ("château", "naïve", "città", "5 µm", "£5", "it’s", "niño", "Äpfel/Öl")
        ),
        ("mac-roman", "Gemüse/Käse/Brötchen"),
        ("mac-roman", "pâté/crème/bœuf"),
        ("cp850", "Gemüse/Käse/Größe"),
        ("cp1250", "żółw/źrebię/łoś"),
        ("cp1250", "kočka/kůň/ježek"),
        ("cp1251", "кошка/собака"),
        ("cp1253", "γάτα/σκύλος"),
        ("cp1254", "kuş/balık/yılan"),
        ("cp932", "三毛猫/柴犬/うさぎ"),
        ("gbk", "熊猫/老虎/大象/动物园/长颈鹿"),
        ("cp949", "고양이/강아지"),
        *((each, "猫/café") for each in ("utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-8")),
    ],
)
def test_short_tables_in_the_encodings_of_spreadsheets(tmp_path, encoding, labels):
    rows = [(f"{number}.jpg", {"kind": label}) for number, label in enumerate(["dog", *labels.split("/")])]
    text = "image\tkind\r\n" + "".join(f"{key}\t{values['kind']}\r\n" for key, values in rows)
    assert read(saved(tmp_path, text.encode(encoding))) == rows


def test_an_accent_far_down_a_long_table(tmp_path):
    text = "image,kind\n" + "a.jpg,cat\n" * 30_000 + "b.jpg,café\n"
    assert read(saved(tmp_path, text.encode("cp1252")))[-1] == ("b.jpg", {"kind": "café"})


@pytest.mark.parametrize(
    ("separator", "cells", "beside", "expected"),
    [
        (";", ["3.500", "950", "-12.000"], "1,5", ["3500", "950", "-12000"]),
        ("\t", ["3.500", "950"], "0,25", ["3500", "950"]),
        (";", ["3.500", "1.250.000"], "x", ["3500", "1250000"]),
        (";", ["3.500", "1.234,50", "NA"], "x", ["3500", "1234.50", "NA"]),
        (";", ["3,500", "2"], "1,5", ["3.500", "2"]),
        (";", ["3.500", "0.125"], "1,5", ["3.500", "0.125"]),
        (";", ["3.500", "3,500"], "1.5", ["3.500", "3500"]),
        (";", ["1'234.5", "12’000"], "x", ["1234.5", "12000"]),
        (";", ["1\u202f234", "12\u2009000"], "x", ["1234", "12000"]),
        (",", ["1,234.5", "12,34,567", "7"], "x", ["1234.5", "1234567", "7"]),
        (",", ["3,500", "950"], "x", ["3500", "950"]),
        (",", ["1.234,5", "2,5"], "x", ["1234.5", "2.5"]),
        (",", ["3.500", "1.250"], "1,5", None),
        (",", ["3.500", "950"], "x", None),
        (",", ["1,5", "2"], "x", None),
        ("\t", ["3.500", "1.250"], "x", None),
        ("\t", ["3.125", "950"], "x", None),
        (";", ["01.02.2024", "1.2.3"], "1,5", None),
        (";", ["030 123 456", "1 20 300"], "1,5", None),
    ],
)
def test_decimal_and_thousands_marks(tmp_path, separator, cells, beside, expected):
    with (path := tmp_path / "a.csv").open("w", encoding="utf-8", newline="") as file:
        rows = ([f"{number}.jpg", cell, beside] for number, cell in enumerate(cells))
        csv.writer(file, delimiter=separator).writerows([["image", "size", "other"], *rows])
    assert [values["size"] for _, values in read(path)] == (expected or cells)


@pytest.mark.parametrize("top", ["", "sep=,\n", "image,kind,size\n"])
def test_headings_for_a_table_without_a_header(tmp_path, top):
    path = saved(tmp_path, top + "a.jpg,cat,1.5\nb.jpg,dog,1200.25\n")
    rows = read_table(path, recognize, headings=["image", "kind", "size"])
    assert [(row.key, row.values) for row in rows] == CLEAN
    assert rows[0].place == f"line {1 + bool(top)}"


def test_cells_stay_text(tmp_path):
    text = 'image;code;pair;note\na.jpg;007;1,200;"=A1; two\nlines"\nb.jpg;NA;3,400;\n'
    rows = read_table(saved(tmp_path, text), recognize)
    assert rows[0].values == {"code": "007", "pair": "1,200", "note": "=A1; two\nlines"}
    assert (rows[1].place, rows[1].values) == ("line 4", {"code": "NA", "pair": "3,400"})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "needs a header row"),
        ("name,kind\ntom,cat\n", "column of image paths"),
        ("a.jpg,cat\nb.jpg,dog\n", "line 1 names an image, but no header"),
        ("image,kind\na.jpg,cat\nb.jpg,big, dog\n", "line 3 has more cells"),
        ("image,kind,Kind\na.jpg,cat,dog\n", "two columns are called 'Kind'"),
        ('image,kind\na.jpg,cat\nb.jpg,"dog\nc.jpg,cow\n', "line 3: .*quotation marks"),
        ("by,Kim\nbild,art\na.jpg,cat\n", "header could be line 1 or 2"),
        ("image,kind\na.jpg,thé\n".encode() + "b.jpg,café\n".encode("cp1252"), "UTF-8 text, but line 3"),
        ("image\tkind\na.jpg\tcat\n".encode("utf-16")[:-1], "not valid utf-16"),
        (bytes(range(256)), "not text"),
        ("image\tprice\na.jpg\t3.500\nb.jpg\t950\n", "could be 3500"),
        ('image,price,weight\na.jpg,3.500,"1,5"\nb.jpg,950,2\n', "could be 3500"),
        ("image,letter\na.jpg,Ñ\n".encode("cp1252"), "its encoding cannot be told"),
        ("image,kind\na.jpg,貓\nb.jpg,狗\n".encode("big5"), "its encoding cannot be told"),
        ("image;price\na.jpg;3.500\nb.jpg;950\n", "'3.500' in the column 'price' could be 3500"),
    ],
)
def test_faults_are_named(tmp_path, content, message):
    with pytest.raises(LookalikeError, match=message):
        read(saved(tmp_path, content))


def test_missing_and_misnamed_files(tmp_path):
    with pytest.raises(LookalikeError, match="cannot read the table"):
        read(tmp_path / "none.csv")
    with pytest.raises(LookalikeError, match="cannot read the workbook"):
        read(saved(tmp_path, "image,kind\n", "labels.xlsx"))


@pytest.mark.parametrize("separator", ",;\t|")
def test_a_random_table_reads_back(tmp_path, separator):
    rng = np.random.default_rng(ord(separator))
    for _ in range(30):
        names = [f"column {number}" for number in range(rng.integers(1, 5))]
        rows = [
            (
                f"{number}.jpg",
                {name: "é{}z".format("".join(rng.choice([*',;|\t\n" 1猫'], 4))) for name in names},
            )
            for number in range(rng.integers(1, 6))
        ]
        with (tmp_path / "a.csv").open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, rng.permutation(["image", *names]).tolist(), delimiter=separator)
            writer.writeheader()
            writer.writerows({"image": key, **values} for key, values in rows)
        assert read(tmp_path / "a.csv") == rows


def test_a_damaged_table_is_read_or_refused(tmp_path):
    path = saved(tmp_path, 'Pets\nimage;kind;size\na.jpg;"cat; big";1,5\nb.jpg;dog;1.200,25\n')
    read_or_refused(path, lambda: read(path), 350)


def test_workbook_with_notes_a_title_merged_cells_and_several_sheets(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me", "first"])
    sheet = book.create_sheet("train")
    for row in (["Pets"], [], ["image", "kind", "age"], ["a.jpg", "cat", 3], ["b.jpg", None, 0.1 + 0.2]):
        sheet.append(row)
    sheet.merge_cells("A1:C1")
    sheet.merge_cells("B4:B5")
    for name, state in (("test", "visible"), ("old", "hidden")):
        sheet = book.create_sheet(name)
        sheet.sheet_state = state
        sheet.append(["seen", "file"])
        sheet.append([datetime.date(2024, 1, 31), f"{name}.jpg"])
    book.save(tmp_path / "labels.XLSX")
    assert read(tmp_path / "labels.XLSX") == [
        ("a.jpg", {"kind": "cat", "age": "3"}),
        ("b.jpg", {"kind": "cat", "age": "0.3"}),
        ("test.jpg", {"seen": "2024-01-31"}),
    ]
