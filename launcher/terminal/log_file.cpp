#include "launcher/terminal/log_file.hpp"

#include <fcntl.h>

#include <algorithm>

#include <fmt/format.h>

#include "base/descriptor.hpp"
#include "base/errors.hpp"
#include "base/text.hpp"

namespace berth::launcher {
namespace {

Descriptor open_if_there(const std::filesystem::path& path) {
    Descriptor file = Descriptor::try_open(path, O_RDONLY | O_NONBLOCK);
    if (!file && errno != ENOENT && errno != ESTALE) {
        throw InputError(fmt::format("{}: cannot be read: {}; ask the run's owner",
                                     on_one_line(path.string()), errno_text()));
    }
    return file;
}

}  // namespace

void LogFile::skip_to_last(std::size_t lines) {
    const Descriptor file = open_if_there(path_);
    position_ = file ? file.size() : 0;
    if (lines == 0 || position_ == 0) return;
    --position_;  // a newline there starts no line
    while (position_ > 0) {
        const std::uint64_t count = std::min(position_, block_bytes);
        position_ -= count;
        const std::string block = file.read_at(position_, count);
        for (std::size_t past = block.size(); past > 0; --past) {
            if (block[past - 1] == '\n' && --lines == 0) {
                position_ += past;
                return;
            }
        }
    }
}

std::string LogFile::peek() const {
    const Descriptor file = open_if_there(path_);
    const std::uint64_t size = file ? file.size() : 0;
    if (size <= position_) return "";
    const std::string text = file.read_at(position_, std::min(size - position_, block_bytes));
    // The empty log of a job that has just ended may have been renamed for another job.
    return file.is_at(path_) ? text : "";
}

}  // namespace berth::launcher
