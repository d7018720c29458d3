/* Lets AddressSanitizer see inside Tern's allocators. Costs nothing in other builds. */
#ifndef TERN_POISON_H
#define TERN_POISON_H

#if defined(__SANITIZE_ADDRESS__)
#define TERN_ADDRESS_SANITIZER 1
#elif defined(__has_feature)
#define TERN_ADDRESS_SANITIZER __has_feature(address_sanitizer)
#else
#define TERN_ADDRESS_SANITIZER 0
#endif

#if TERN_ADDRESS_SANITIZER
#include <sanitizer/asan_interface.h>
#define TERN_POISON(address, bytes) __asan_poison_memory_region((address), (bytes))
#define TERN_UNPOISON(address, bytes) __asan_unpoison_memory_region((address), (bytes))
/* Poisoned bytes between neighbouring items, so that an overrun is caught. */
#define TERN_REDZONE_BYTES 16
#else
#define TERN_POISON(address, bytes) ((void)(address), (void)(bytes))
#define TERN_UNPOISON(address, bytes) ((void)(address), (void)(bytes))
#define TERN_REDZONE_BYTES 0
#endif

#endif
