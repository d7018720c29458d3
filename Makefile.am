# One non-recursive make. Each folder adds to the lists below in its Makefile.include.

ACLOCAL_AMFLAGS = -I m4
AM_CPPFLAGS = -I$(top_srcdir) -D_GNU_SOURCE
AM_CFLAGS = $(TERN_CFLAGS)
# Without it, installing prints a page of advice on linking with libraries that are private.
AM_LIBTOOLFLAGS = --quiet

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
# Too slow for make check; most run in an emulated guest. contrib/check --guest runs them.
GUEST_TESTS =
CLEANFILES =
EXTRA_DIST = autogen.sh LICENSE contrib/check contrib/quickstart contrib/setup.sh \
	README.md CHANGELOG.md docs

TEST_EXTENSIONS = .sh
SH_LOG_COMPILER = bash
AM_TESTS_ENVIRONMENT = \
	export TERN_BUILD='$(abs_top_builddir)' TERN_SOURCE='$(abs_top_srcdir)' MPIRUN='$(MPIRUN)' \
	OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1;

include opal/Makefile.include
include opal/reliable/Makefile.include
include opal/mca/btl/udp/Makefile.include
include opal/mca/btl/verbs/Makefile.include
include opal/mca/btl/fabric/Makefile.include
include opal/tools/Makefile.include
include ompi/Makefile.include
include ompi/tools/Makefile.include
include examples/Makefile.include
include contrib/benchmark/Makefile.include
include test/unit/Makefile.include
include test/mpi/Makefile.include
include test/udp/Makefile.include
include test/conformance/Makefile.include
include test/verbs/Makefile.include
include test/fabric/Makefile.include
include test/install/Makefile.include

# Each component is relinked against the installed libtern, which must be there first. The target
# is named through a variable because automake would otherwise drop its own rule for it.
install_components = install-componentLTLIBRARIES
$(install_components): install-pkglibLTLIBRARIES

# Links on Open MPI's search path let plain mpirun find the components.
component_files = $(notdir $(component_LTLIBRARIES:.la=.so))

install-data-hook:
	test -z "$(mcadir)" || { \
	  $(MKDIR_P) "$(DESTDIR)$(mcadir)" && \
	  for file in $(component_files); do \
	    $(LN_S) -f "$(componentdir)/$$file" "$(DESTDIR)$(mcadir)/$$file" || exit; \
	  done; }

# A link that another installation of Tern has taken over stays.
uninstall-hook:
	for file in $(component_files); do \
	  link="$(DESTDIR)$(mcadir)/$$file"; \
	  test "`readlink "$$link"`" != "$(componentdir)/$$file" || rm "$$link" || exit; \
	done
	for folder in "$(DESTDIR)$(componentdir)" "$(DESTDIR)$(pkglibdir)"; do \
	  test ! -d "$$folder" || rmdir --ignore-fail-on-non-empty "$$folder" || exit; \
	done

# For contrib/check and contrib/lint.
.PHONY: print-tests print-guest-tests print-lint-flags
print-tests:
	@printf '%s\n' $(TESTS)
print-guest-tests:
	@printf '%s\n' $(GUEST_TESTS)
print-lint-flags:
	@printf '%s\n' $(DEFS) -D_GNU_SOURCE $(AM_CFLAGS) \
	  $(OMPI_CPPFLAGS) $(HWLOC_CFLAGS) $(PMIX_CFLAGS) $(CMOCKA_CFLAGS)
