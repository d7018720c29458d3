#!/bin/bash
# NetPIPE's integrity check up to 8 MiB: plain, preposted, any source, synchronous and streaming.
# shellcheck source=test/mpi/runner.sh
source "$TERN_SOURCE/test/mpi/runner.sh"

need_program NPopenmpi netpipe-openmpi

for variant in '' -a -z -S -s; do
    job -n 2 NPopenmpi -i -n 5 -u 8388608 ${variant:+"$variant"}
    counted 42 'Integrity check passed'
    counted 0 'check failed'
done
