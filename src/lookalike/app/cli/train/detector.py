"""`lookalike train detector`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from lookalike.app.cli import options
from lookalike.app.cli.console import counted, say, say_json
from lookalike.base.threads import set_threads


def detector(
    data: Annotated[
        list[Path], Argument(metavar="MESH...", help="PLY or OBJ files. Each one's name is its label.")
    ],
    output: Annotated[Path, Option("-o", "--output", metavar="MODEL", help="The file to write.")],
    force: options.Force = False,
    threads: options.Threads = None,
    as_json: options.Json = False,
) -> None:
    """Learn to find objects with straight, sharp edges from their 3-D models."""
    from lookalike.files.model import check_model_output
    from lookalike.shapes.indexing import ShapeIndex

    set_threads(threads)
    check_model_output(output, force=force)
    model = ShapeIndex.train(data)
    model.save(output, force=force)
    if as_json:
        say_json({"model": str(output), **model.summary()})
    else:
        say(f"Wrote {output}, which finds {counted(len(model.labels), 'object')}: {', '.join(model.labels)}")
