#!/bin/sh
# Generates configure and Makefile.in in a git checkout.
set -eu
cd "$(dirname "$0")"
exec autoreconf --install --warnings=all
