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

# TERN_SYSTEM_HEADERS(VARIABLE)
# Turns each -I in VARIABLE into -isystem.
AC_DEFUN([TERN_SYSTEM_HEADERS], [$1=`AS_ECHO([" $$1"]) | sed 's/ -I/ -isystem /g'`])
