#!/bin/bash
# The transport without MPI: ports in one process, then the conformance test.
# shellcheck source=test/verbs/common.sh
source "$TERN_SOURCE/test/verbs/common.sh"

"$TERN_BUILD/test/verbs/contacts"
"$TERN_BUILD/test/verbs/access"

OMPI_MCA_btl=verbs conforms 60
