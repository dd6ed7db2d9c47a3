"""Sets that have a mask for each image: finding the masks, and reading their values, classes and objects."""
