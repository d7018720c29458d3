/* What the kernel knows of this rank, and what it allows it. */
#ifndef TERN_TEST_PROCESS_H
#define TERN_TEST_PROCESS_H

long resident_kib(void);

/* Shared memory in use, with each page divided among the processes that map it. */
long shared_kib(void);

/* Makes process_vm_readv and process_vm_writev fail for good, as many containers do. */
void deny_kernel_copy(void);

#endif
