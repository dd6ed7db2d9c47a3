"""Trying the model that `--model` names."""

from fastapi import APIRouter
from pydantic import Field

from lookalike.app.web.site import Body, Here, Subject
from lookalike.app.web.trials import Trial, try_on
from lookalike.base.errors import LookalikeError

router = APIRouter(tags=["model"])


class Attempt(Body):
    image: Subject
    min_score: float | None = Field(None, ge=0, le=1, description="For a detector. By default its own.")


@router.post("/model")
def model(site: Here, attempt: Attempt) -> Trial:
    """What the model finds in an image, and that drawn as an overlay."""
    if site.model is None:
        raise LookalikeError("no model is loaded: start `lookalike serve` with --model FILE")
    return try_on(site.model, site.source(attempt.image), attempt.min_score)
