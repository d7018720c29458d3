# shellcheck shell=bash
# Every example gives the right result on Tern.
# shellcheck source=common.sh
source "$TERN_SOURCE/test/install/common.sh"

ternrun=$TERN_BUILD/ternrun
examples=$TERN_BUILD/examples

succeeds "$ternrun" -n 1 "$examples/ring"
printed_line "The token went around 1 ranks, whose numbers add up to 0"
succeeds "$ternrun" -n 4 "$examples/ring"
printed_line "The token went around 4 ranks, whose numbers add up to 6"

succeeds "$ternrun" -n 3 "$examples/heat"
printed_line "After 200 steps 0.662759 of the heat is left; the formula gives 0.662759"

succeeds "$ternrun" -n 3 "$examples/primes"
printed_line "There are 78498 primes below 1000000, and the largest is 999983"
fails "$ternrun" -n 1 "$examples/primes"
printed "run it with -n 2 or more"
