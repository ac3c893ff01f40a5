#include "runtime/workers/shared_folder.hpp"

#include <fcntl.h>

#include "base/clock.hpp"
#include "base/descriptor.hpp"

namespace berth::runtime {

bool finds_nonce(const std::filesystem::path& file, std::string_view nonce) {
    constexpr Seconds longest_wait = 3;
    constexpr Seconds pause = 0.2;
    for (const Seconds latest = monotonic_seconds() + longest_wait;; wait_for({}, pause)) {
        if (Descriptor::try_open(file, O_RDONLY).read(nonce.size()) == nonce) return true;
        if (monotonic_seconds() >= latest) return false;
        // Opening a folder makes an NFS client forget the names that it found missing there.
        std::filesystem::path folder;
        for (const std::filesystem::path& part : file.parent_path()) {
            std::ignore = Descriptor::try_open(folder /= part, O_RDONLY | O_DIRECTORY);
        }
    }
}

}  // namespace berth::runtime
