/* The two system calls that a small message waits for. libc's wrappers are cancellation points,
 * with two locked instructions each. Even its plain `syscall` costs 30 ns, as does every function
 * that returns after the kernel has emptied the CPU's return predictor. */
#ifndef TERN_UDP_SYSTEM_CALL_H
#define TERN_UDP_SYSTEM_CALL_H

#include "opal/class/compiler.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

/* For SYS_sendto and SYS_recvfrom. Returns the negated error number on failure. */
TERN_INLINE long tern_udp_system_call(long number, int fd, void *data, size_t bytes, int flags,
                                      void *address, uintptr_t address_length)
{
#if defined(__x86_64__)
    register long fourth __asm__("r10") = flags;
    register void *fifth __asm__("r8") = address;
    register uintptr_t sixth __asm__("r9") = address_length;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"((long)fd), "S"(data), "d"(bytes), "r"(fourth), "r"(fifth), "r"(sixth)
                     : "rcx", "r11", "memory");
    return number;
#else
    long result = syscall(number, fd, data, bytes, flags, address, address_length);
    return result < 0 ? -errno : result;
#endif
}

#endif
