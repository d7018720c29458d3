AC_PREREQ([2.69])
AC_INIT([Tern], [0.1.0], [], [tern])
AC_CONFIG_SRCDIR([m4/tern_ompi.m4])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
TERN_REFUSE_SPACES
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
TERN_COMPILER_FLAGS

TERN_OPEN_MPI
TERN_REQUIRE_LIBRARY([HWLOC], [hwloc], [libhwloc-dev])
TERN_REQUIRE_LIBRARY([PMIX], [pmix], [libpmix-dev])
TERN_REQUIRE_LIBRARY([CMOCKA], [cmocka], [libcmocka-dev])
TERN_OPTIONAL_LIBRARY([VERBS], [libibverbs >= 1.13], [libibverbs-dev], [verbs])
TERN_OPTIONAL_LIBRARY([FABRIC], [libfabric >= 1.17], [libfabric-dev], [fabric])
TERN_INSTALL_FOLDERS

AC_PROG_LN_S
LT_INIT([disable-static])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT

AC_MSG_NOTICE([Tern $PACKAGE_VERSION for Open MPI $OMPI_VERSION ($MPIRUN)])
AC_MSG_NOTICE([make install writes under $prefix; links for plain mpirun: ${mcadir:-none}])
