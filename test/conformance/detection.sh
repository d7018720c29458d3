#!/bin/bash
# tern-btltest notices each way in which a transport can break the contract.
# shellcheck source=test/conformance/common.sh
source "$TERN_SOURCE/test/conformance/common.sh"

btltest=$TERN_BUILD/test/conformance/saboteur
# mpirun would wait a second before it ends the other rank.
export OMPI_MCA_odls_base_sigkill_timeout=0

# notices FAULT OPERATION MESSAGE
notices() {
    FAULT=$1 fails start_btltest 2 --count 20 --timeout 1 "$2"
    printed "$3"
    counted 0 '^PASSED'
}

for fault in lose repeat cut; do
    notices $fault send:100 "is not the one that was sent"
done
notices corrupt send:100 "(send:100:1): byte 99 is wrong"
notices fall_silent send:100 "nothing has arrived for 1 s"

passes 2 --count 20
[[ $output == *read:*", 0 declined"* ]] || skip "this system denies the kernel copy that the rest needs"
notices pretend read:100 "(read:100:1): byte 0 is wrong"
notices pretend write:100 "(write:100:1): byte 0 is wrong"
notices overrun read:100 "memory beside its buffer was written"
notices complete_twice write:100 "a segment completed twice"
notices decline_all read:100 "completed no read:100: it declined 40, and 0 failed"

echo "# The default mix allows a kind to be turned down, but not to fail every time"
FAULT=decline_all succeeds start_btltest 2 --count 20
FAULT=fail_all fails start_btltest 2 --count 20
printed "failed under way"
counted 0 '^PASSED'
