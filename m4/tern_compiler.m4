# TERN_COMPILER_FLAGS
# Sets TERN_CFLAGS from --enable-werror and --enable-sanitizer.
AC_DEFUN([TERN_COMPILER_FLAGS], [
TERN_CFLAGS="-std=gnu11 -Wall -Wextra -pthread"

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors])])
AS_IF([test "x$enable_werror" = xyes], [TERN_CFLAGS="$TERN_CFLAGS -Werror"])

AC_ARG_ENABLE([sanitizer],
  [AS_HELP_STRING([--enable-sanitizer=LIST],
    [build with -fsanitize=LIST, such as address,undefined or thread])],
  [], [enable_sanitizer=no])
AS_IF([test "x$enable_sanitizer" != xno], [
  tern_sanitize="-fsanitize=$enable_sanitizer -fno-sanitize-recover=all -fno-omit-frame-pointer"
  tern_saved_CFLAGS=$CFLAGS
  CFLAGS="$CFLAGS $tern_sanitize"
  AC_LINK_IFELSE([AC_LANG_PROGRAM], [],
    [AC_MSG_ERROR([$CC cannot build with -fsanitize=$enable_sanitizer.
Try --enable-sanitizer=address,undefined or --enable-sanitizer=thread.])])
  CFLAGS=$tern_saved_CFLAGS
  TERN_CFLAGS="$TERN_CFLAGS $tern_sanitize"])

AC_SUBST([TERN_CFLAGS])
])
