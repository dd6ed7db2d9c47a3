"""Runs the command line as `python -m lookalike`."""

from lookalike.app.cli import main

if __name__ == "__main__":
    main()
