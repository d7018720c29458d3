# One non-recursive make. Each folder adds to the lists below in its Makefile.include.

ACLOCAL_AMFLAGS = -I m4
AM_CPPFLAGS = -I$(top_srcdir) -D_GNU_SOURCE
AM_CFLAGS = $(TERN_CFLAGS)

componentdir = $(pkglibdir)/components

bin_PROGRAMS =
bin_SCRIPTS =
pkglib_LTLIBRARIES =
component_LTLIBRARIES =
noinst_LTLIBRARIES =
noinst_PROGRAMS =
noinst_SCRIPTS =
noinst_HEADERS =
check_LTLIBRARIES =
check_PROGRAMS =
check_SCRIPTS =
BUILT_SOURCES =
TESTS =
CLEANFILES =
EXTRA_DIST = autogen.sh LICENSE

TEST_EXTENSIONS = .sh
SH_LOG_COMPILER = bash
AM_TESTS_ENVIRONMENT = \
	export TERN_BUILD='$(abs_top_builddir)' TERN_SOURCE='$(abs_top_srcdir)' MPIRUN='$(MPIRUN)' \
	OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1;

include opal/Makefile.include
include opal/reliable/Makefile.include
include opal/mca/btl/udp/Makefile.include
include ompi/Makefile.include
include ompi/tools/Makefile.include
include examples/Makefile.include
include contrib/benchmark/Makefile.include
include test/unit/Makefile.include
include test/mpi/Makefile.include
include test/udp/Makefile.include
include test/install/Makefile.include
