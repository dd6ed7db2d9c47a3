"""A converter for each format: a `Source` that reads it, and for some a function that writes it."""
