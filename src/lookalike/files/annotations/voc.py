"""Pascal VOC: an XML file of boxes for each image."""

from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from lookalike.files.annotations.frames import Frame
from lookalike.files.annotations.instances import AnnotatedImage, Annotations
from lookalike.files.annotations.locating import Locator
from lookalike.files.annotations.reading import class_name, coordinates, is_true, naming, read_bytes


def read_voc(files: Sequence[Path], locator: Locator) -> Annotations:
    """The image of each file. A difficult object counts as a crowd."""
    roots = {file: _parse(file) for file in files}
    frames = locator.frames_for({file: root.findtext("filename", "") for file, root in roots.items()})
    return Annotations(_image(file, roots[file], frame) for file, frame in frames.items())


def _parse(path: Path) -> Element:
    def refuse(*_: object) -> None:
        raise ValueError("it declares entities, which annotations have no need of")

    builder, parser = TreeBuilder(), expat.ParserCreate()
    parser.StartElementHandler = lambda tag, _: builder.start(tag.lower(), {})
    parser.EndElementHandler = lambda tag: builder.end(tag.lower())
    parser.CharacterDataHandler = builder.data
    parser.EntityDeclHandler = refuse
    with naming(path):
        try:
            parser.Parse(read_bytes(path).lstrip(), True)
        except (expat.ExpatError, LookupError) as error:
            raise ValueError(f"it is not valid XML ({error})") from error
        if (root := builder.close()).tag != "annotation":
            raise ValueError("it is not a Pascal VOC file; export the annotations as COCO or Pascal VOC")
    return root


def _image(file: Path, root: Element, frame: Frame) -> AnnotatedImage:
    with naming(file):
        frame = frame.shown_at(*(root.findtext(f"size/{side}", "").strip() for side in ("width", "height")))
    objects = []
    for number, element in enumerate(root.iterfind("object"), 1):
        with naming(place := f"{file}, object {number}"):
            sides = {side.tag: side.text for side in element.iterfind("bndbox/*") if side.text}
            box = coordinates([sides[name] for name in ("xmin", "ymin", "xmax", "ymax")])
            objects.append((place, class_name(element.findtext("name")), box, element.findtext("difficult")))
    # VOC counts whole pixels from 1. A 0 or a fraction gives away a tool that measures from the corner.
    from_one = not any((box == 0).any() or (box % 1).any() for _, _, box, _ in objects)
    instances = []
    for place, label, box, difficult in objects:
        with naming(place):
            instances += frame.instances(
                place, label, box - (from_one, from_one, 0, 0), crowd=is_true(difficult)
            )
    return AnnotatedImage(frame.path, instances)
