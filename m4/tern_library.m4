# TERN_MISSING(WHAT, DEBIAN-PACKAGES)
AC_DEFUN([TERN_MISSING], [AC_MSG_ERROR([cannot find $1.
On Debian or Ubuntu: apt-get install $2])])

# TERN_REQUIRE_LIBRARY(PREFIX, MODULE, DEBIAN-PACKAGE)
# Sets PREFIX_CFLAGS and PREFIX_LIBS from pkg-config. The headers become system headers, so that
# Tern's warnings do not apply to them.
AC_DEFUN([TERN_REQUIRE_LIBRARY], [
m4_ifndef([PKG_CHECK_MODULES],
  [m4_fatal([cannot find pkg-config. On Debian or Ubuntu: apt-get install pkg-config])])
AC_REQUIRE([PKG_PROG_PKG_CONFIG])
AS_IF([test -z "$PKG_CONFIG"], [TERN_MISSING([pkg-config], [pkg-config])])
PKG_CHECK_MODULES([$1], [$2], [], [TERN_MISSING([$2], [$3])])
TERN_SYSTEM_HEADERS([$1_CFLAGS])
])

# TERN_OPTIONAL_LIBRARY(PREFIX, MODULE, DEBIAN-PACKAGE, TRANSPORT)
# As TERN_REQUIRE_LIBRARY, for a transport that is built when its library is present, or as
# --with-TRANSPORT says. Sets the automake conditional HAVE_PREFIX.
AC_DEFUN([TERN_OPTIONAL_LIBRARY], [
AC_ARG_WITH([$4],
  [AS_HELP_STRING([--with-$4], [build the $4 transport (default: if $2 is present)])])
AS_CASE([$with_$4],
  [no], [],
  [yes | ""], [PKG_CHECK_MODULES([$1], [$2], [with_$4=yes],
    [AS_IF([test "x$with_$4" = xyes], [TERN_MISSING([$2], [$3])])
     AC_MSG_NOTICE([no $4 transport: it needs $2 (Debian package $3)])])],
  [AC_MSG_ERROR([--with-$4 takes no value. To choose an installation, set PKG_CONFIG_PATH.])])
TERN_SYSTEM_HEADERS([$1_CFLAGS])
AM_CONDITIONAL([HAVE_$1], [test "x$with_$4" = xyes])
])

# TERN_SYSTEM_HEADERS(VARIABLE)
# Turns each -I in VARIABLE into -isystem.
AC_DEFUN([TERN_SYSTEM_HEADERS], [$1=`AS_ECHO([" $$1"]) | sed 's/ -I/ -isystem /g'`])
