# TERN_OPEN_MPI
# Finds the Open MPI to build for. Sets MPIRUN, OMPI_INFO, OMPI_VERSION, OMPI_SYSCONFDIR,
# MPI_CFLAGS and MPI_LIBS (for plain MPI programs) and OMPI_CPPFLAGS (for the internal headers).
AC_DEFUN([TERN_OPEN_MPI], [
AC_REQUIRE([AC_CANONICAL_HOST])
AC_ARG_VAR([MPICC], [full path of Open MPI's mpicc])
AC_ARG_VAR([MPIRUN], [full path of Open MPI's mpirun])
AC_ARG_VAR([OMPI_INFO], [full path of Open MPI's ompi_info])

AC_PATH_PROG([OMPI_INFO], [ompi_info])
AS_IF([test -z "$OMPI_INFO"], [TERN_MISSING([Open MPI], [openmpi-bin libopenmpi-dev])])
TERN_OPEN_MPI_PROGRAM([MPICC], [mpicc])
TERN_OPEN_MPI_PROGRAM([MPIRUN], [mpirun])

AC_MSG_CHECKING([Open MPI's release])
OMPI_VERSION=`"$OMPI_INFO" --version | sed -n 's/^Open MPI v//p'`
AC_MSG_RESULT([$OMPI_VERSION])
AS_CASE([$OMPI_VERSION], [4.1.*], [],
  [AC_MSG_ERROR([$OMPI_INFO belongs to Open MPI $OMPI_VERSION, but Tern needs 4.1:
a component shares Open MPI's internal structures, which differ between releases.
Debian 12 and Ubuntu 22.04 and 24.04 ship 4.1. To choose among several installations,
put the right one's bin folder first on PATH.])])

MPI_CFLAGS=`"$MPICC" --showme:compile`
MPI_LIBS=`"$MPICC" --showme:link`
TERN_SYSTEM_HEADERS([MPI_CFLAGS])
OMPI_CPPFLAGS=$MPI_CFLAGS
# Open MPI's inline free lists use a 16-byte compare-and-swap, as it does itself.
AC_REQUIRE([AC_CANONICAL_HOST])
AS_CASE([$host_cpu], [x86_64], [OMPI_CPPFLAGS="$OMPI_CPPFLAGS -mcx16"])

tern_saved_CPPFLAGS=$CPPFLAGS
CPPFLAGS="$CPPFLAGS $OMPI_CPPFLAGS"
AC_MSG_CHECKING([for Open MPI's internal headers])
AC_COMPILE_IFELSE([AC_LANG_SOURCE([[
#include "ompi_config.h"
#include "ompi/communicator/communicator.h"
#include "ompi/mca/pml/pml.h"
]])], [AC_MSG_RESULT([yes])], [
  AC_MSG_RESULT([no])
  TERN_MISSING([Open MPI's internal headers, which it installs when configured
with --with-devel-headers], [libopenmpi-dev])])
CPPFLAGS=$tern_saved_CPPFLAGS

TERN_OPEN_MPI_FOLDER([OMPI_SYSCONFDIR], [sysconfdir])
AC_SUBST([OMPI_SYSCONFDIR])
AC_SUBST([OMPI_VERSION])
AC_SUBST([OMPI_CPPFLAGS])
AC_SUBST([MPI_CFLAGS])
AC_SUBST([MPI_LIBS])
])

# TERN_OPEN_MPI_PROGRAM(VARIABLE, NAME)
# Looks beside ompi_info, so that all the programs come from one installation. On Debian the bare
# name may be MPICH's, and NAME.openmpi is always Open MPI's.
AC_DEFUN([TERN_OPEN_MPI_PROGRAM], [
AC_PATH_PROGS([$1], [$2.openmpi $2], [], [`AS_DIRNAME(["$OMPI_INFO"])`])
AS_IF([test -z "$$1"], [TERN_MISSING([Open MPI's $2], [openmpi-bin libopenmpi-dev])])
])

# TERN_OPEN_MPI_FOLDER(VARIABLE, NAME)
# Sets VARIABLE to one of the folders that `ompi_info --path all` lists.
AC_DEFUN([TERN_OPEN_MPI_FOLDER], [$1=`"$OMPI_INFO" --parsable --path $2 | sed 's/^path:$2://'`])
