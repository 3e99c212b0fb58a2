"""`python -m slimlite`: the same as the `slimlite` command."""

import sys

from slimlite.cli import main

if __name__ == "__main__":
    sys.exit(main())
