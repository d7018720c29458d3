#!/bin/bash
# Runs the unit tests of contrib/bench's modules.
PYTHONPATH=$TERN_SOURCE/contrib exec python3 -B -m unittest discover -s "$TERN_SOURCE/test/bench"
