"""From pictures of an object to its landmarks and ferns."""
