"""The page behind `lookalike serve`, and its JSON API. It needs the extra `web`."""
