"""What an image file holds besides the pixels of its first picture: metadata, a profile and further parts."""

from lookalike.files.extras.attributes import attributes_of, copy_attributes
from lookalike.files.extras.facts import Fact, kinds_beyond
from lookalike.files.extras.reading import Extras, extras_of

__all__ = ["Extras", "Fact", "attributes_of", "copy_attributes", "extras_of", "kinds_beyond"]
