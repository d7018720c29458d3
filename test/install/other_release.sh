#!/bin/bash
# The PML refuses to run under any release of Open MPI but the one that it was built for.
# shellcheck source=test/install/common.sh
source "$TERN_SOURCE/test/install/common.sh"

own=$("$MPIRUN" --version | sed -n '1s/.* //p')
launcher=("$TERN_BUILD/ternrun" --mca btl "shm,self"
    -x "LD_PRELOAD=$TERN_BUILD/test/install/.libs/other_release.so" -x TERN_TEST_RELEASE)

TERN_TEST_RELEASE=$own runs_on tern "${launcher[@]}"
for other in 5.0.7 "${own}0"; do
    TERN_TEST_RELEASE=$other fails "${launcher[@]}" -n 1 "$TERN_BUILD/examples/ring"
    printed "built for Open MPI v$own and cannot run under Open MPI v$other;"
done
