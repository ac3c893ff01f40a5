#include "runtime/reading/format.hpp"

#include <algorithm>
#include <utility>

namespace berth::runtime {

std::uint64_t LineFormat::take(std::string_view bytes, bool is_all, Findings& found) {
    // A progress bar ends its drawings with a carriage return.
    const auto ends_line = [](char letter) { return letter == '\n' || letter == '\r'; };
    std::string_view rest = bytes;
    while (!rest.empty()) {
        const std::string_view line(rest.begin(), std::ranges::find_if(rest, ends_line));
        const bool is_too_long = line.size() >= longest_record();
        const bool has_end = line.size() < rest.size();
        if (!has_end && !is_all && !is_too_long) break;
        if (!std::exchange(is_in_lost_line_, !has_end && is_too_long) && !is_too_long &&
            !line.empty()) {
            read_line(line, found);
        }
        rest.remove_prefix(line.size() + (has_end ? 1 : 0));
    }
    return bytes.size() - rest.size();
}

}  // namespace berth::runtime
