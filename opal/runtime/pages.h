/* Whether the own memory lies on huge pages. */
#ifndef TERN_PAGES_H
#define TERN_PAGES_H

#include "opal/class/compiler.h"

/* Remembers recent answers, since asking the kernel takes about a microsecond. Starts zeroed. */
typedef struct tern_pages {
    bool opened;
    int fd; /* -1 when the kernel cannot tell */
    struct {
        uintptr_t address;
        bool huge;
        unsigned uses; /* the kernel splits and joins pages as it likes, so an answer is soon asked
                          for again */
    } known[16];
} tern_pages_t;

/* Judges by the middle of the range. Always false before Linux 6.7. */
bool tern_pages_are_huge(tern_pages_t *pages, const void *memory, size_t bytes);

void tern_pages_close(tern_pages_t *pages);

#endif
