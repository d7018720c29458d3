#!/bin/bash
# A small or full /dev/shm.
# shellcheck source=test/mpi/runner.sh
source "$TERN_SOURCE/test/mpi/runner.sh"

isolate --mount
mount -t tmpfs -o size=64k small /dev/shm || skip "cannot mount a tmpfs on /dev/shm"
cases 3 --max-size 1048576 traffic
ran_quietly 3
head -c 64k /dev/zero >/dev/shm/filler
cases 3 --max-size 1048576 traffic
ran_quietly 3
