#pragma once

#include <malloc.h>

namespace berth::inline base {

/// Gives the heap's free pages back, for when what comes next needs blocks of other sizes.
inline void release_free_memory() {
#ifdef __GLIBC__
    malloc_trim(0);
#endif
}

}  // namespace berth::inline base
