#!/usr/bin/env python
from memgov.cli import main

if __name__ == "__main__":
    main()
