#!/bin/bash
# ScaLAPACK's testers, which check their own residuals but exit with 0 regardless.
# shellcheck source=test/mpi/runner.sh
source "$TERN_SOURCE/test/mpi/runner.sh"

testers=(/usr/lib/*/scalapack/openmpi-tests)
[[ -d ${testers[0]} ]] || skip "the testers are not installed (Debian package scalapack-mpi-test)"
cp -L "${testers[0]}"/*.dat .
# In the condition estimator the ranks can take different branches and hang, on any PML.
sed -i '/Test Cond. Est./s/^T/F/' LU.dat LLT.dat

for tester in xdlu xdllt xdqr xdinv xdls xdgblu xdhrd xdtrd xdbrd xdnep xzlu; do
    job -n 4 "${testers[0]}/$tester"
    grep -Eq '[1-9][0-9]* tests completed and passed' <<<"$output" || fail "$tester passed nothing"
    counted 0 'FAILED|[1-9][0-9]* tests completed and failed'
    printed " 0 tests completed and failed"
done
