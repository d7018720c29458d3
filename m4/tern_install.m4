# TERN_REFUSE_SPACES
# Otherwise the build fails much later, with a message about half a path.
AC_DEFUN([TERN_REFUSE_SPACES], [
for tern_folder in "`pwd -P`" "$srcdir" "$prefix"; do
  AS_CASE([$tern_folder], [*" "*],
    [AC_MSG_ERROR([libtool cannot work in a path that contains a space: '$tern_folder'.
Choose source, build and installation folders without one.])])
done
])

# TERN_INSTALL_FOLDERS
# Sets mcadir: the folder on Open MPI's default search path in which `make install` links the
# components, or nothing for no links. The components themselves stay under the prefix.
AC_DEFUN([TERN_INSTALL_FOLDERS], [
AC_ARG_WITH([mcadir],
  [AS_HELP_STRING([--with-mcadir=DIR],
    [link the components into DIR, where plain mpirun finds them (default: Open MPI's own
     component folder for a prefix under /usr or /opt, else ~/.openmpi/components)])],
  [], [with_mcadir=yes])
AS_CASE([$with_mcadir],
  [no], [mcadir=],
  [/*], [mcadir=$with_mcadir],
  [yes], [AS_CASE([$prefix],
    [NONE | /usr | /usr/* | /opt | /opt/*],
    [TERN_OPEN_MPI_FOLDER([mcadir], [pkglibdir])],
    [mcadir='${HOME}/.openmpi/components'])],
  [AC_MSG_ERROR([--with-mcadir needs an absolute path, not '$with_mcadir'])])
AC_SUBST([mcadir])
])
