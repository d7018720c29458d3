#include "test/unit/harness/memory.h"

#include <errno.h>
#include <sys/mman.h>

void *__real_malloc(size_t bytes);
void *__real_calloc(size_t count, size_t bytes);
void *__real_aligned_alloc(size_t alignment, size_t bytes);
void *__real_reallocarray(void *block, size_t count, size_t bytes);
void __real_free(void *block);
void *__real_mmap(void *address, size_t bytes, int protection, int flags, int fd, off_t offset);
int __real_munmap(void *address, size_t bytes);

memory_t memory;

static bool grant(void)
{
    const size_t number = memory.requests++;
    if (number < memory.refuse_from || number >= memory.refuse_until)
        return true;
    memory.refusals++;
    errno = ENOMEM;
    return false;
}

static void *counted(void *block)
{
    memory.blocks += block != NULL;
    return block;
}

void *__wrap_malloc(size_t bytes)
{
    return grant() ? counted(__real_malloc(bytes)) : NULL;
}

void *__wrap_calloc(size_t count, size_t bytes)
{
    return grant() ? counted(__real_calloc(count, bytes)) : NULL;
}

void *__wrap_aligned_alloc(size_t alignment, size_t bytes)
{
    return grant() ? counted(__real_aligned_alloc(alignment, bytes)) : NULL;
}

void *__wrap_reallocarray(void *block, size_t count, size_t bytes)
{
    void *resized = grant() ? __real_reallocarray(block, count, bytes) : NULL;
    return block ? resized : counted(resized);
}

void __wrap_free(void *block)
{
    memory.blocks -= block != NULL;
    __real_free(block);
}

void *__wrap_mmap(void *address, size_t bytes, int protection, int flags, int fd, off_t offset)
{
    void *base = grant() ? __real_mmap(address, bytes, protection, flags, fd, offset) : MAP_FAILED;
    if (base != MAP_FAILED)
        memory.mapped_bytes += bytes;
    return base;
}

int __wrap_munmap(void *address, size_t bytes)
{
    memory.mapped_bytes -= bytes;
    return __real_munmap(address, bytes);
}

void *fixture_allocate(size_t bytes)
{
    void *block = __real_calloc(1, tern_max(bytes, 1));
    REQUIRE(block, "no memory for a fixture of %zu bytes", bytes);
    return block;
}

void fixture_free(void *block)
{
    __real_free(block);
}
