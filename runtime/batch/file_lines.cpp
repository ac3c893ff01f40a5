#include "runtime/batch/file_lines.hpp"

#include <fmt/format.h>

#include "base/errors.hpp"
#include "base/text.hpp"

namespace berth::runtime {

void each_line(const Descriptor& file, const std::string& name, std::size_t longest,
               std::string_view remedy, const std::function<void(const FileLine&)>& visit) {
    constexpr std::size_t chunk = 1U << 20U;
    constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
    const std::uint64_t size = file.size();
    std::string bytes;
    std::uint64_t offset = 0;  // of `bytes`
    std::size_t number = 1;
    while (offset + bytes.size() < size) {
        const std::size_t searched = bytes.size();
        bytes += file.read_at(offset + searched, std::min(chunk, size - offset - searched));
        if (bytes.size() == searched)
            Where{name}.reject("cannot be read to its end: " + errno_text());
        const bool is_last = offset + bytes.size() == size;

        std::size_t start = 0;
        for (; start < bytes.size(); ++number) {
            const std::size_t newline = bytes.find('\n', std::max(start, searched));
            const std::size_t end = std::min(newline, bytes.size());
            if (end - start > longest) {
                Where{name, number}.reject(
                    fmt::format("the line has over {} bytes; {}", longest, remedy));
            }
            if (end != newline && !is_last) break;
            std::string_view text = std::string_view(bytes).substr(start, end - start);
            if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
            if (text = trim(text); !text.empty()) {
                const auto within = static_cast<std::uint64_t>(text.data() - bytes.data());
                visit({text, offset + within, number, end == newline});
            }
            start = std::min(end + 1, bytes.size());
        }
        bytes.erase(0, start);
        offset += start;
    }
}

}  // namespace berth::runtime
