#include "launcher/input/text_file.hpp"

#include <fcntl.h>
#include <iconv.h>

#include <algorithm>
#include <optional>

#include <fmt/format.h>

#include "runtime/base/descriptor.hpp"
#include "runtime/base/errors.hpp"
#include "runtime/base/text.hpp"

namespace berth {
namespace {

constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

/// Reads piece by piece, since a pipe has no size and a device no end.
std::string read_bytes(const std::filesystem::path& path, std::string_view kind,
                       std::size_t largest) {
    std::error_code unreadable;
    if (is_directory(path, unreadable)) {
        throw InputError(fmt::format("{}: is a folder; name {}", path.string(), kind));
    }
    const Descriptor file = Descriptor::try_open(path, O_RDONLY);
    if (!file) {
        throw InputError(
            fmt::format("{}: cannot be read: {}; name {}", path.string(), errno_text(), kind));
    }
    std::string bytes;
    while (bytes.size() <= largest) {
        const std::string piece = file.read(std::size_t{1} << 16U);
        if (piece.empty()) return bytes;
        bytes += piece;
    }
    throw InputError(
        fmt::format("{}: is larger than {} MiB, the limit for {}; check that it is the right file",
                    path.string(), largest >> 20U, kind));
}

std::optional<std::string> to_utf8(std::string bytes, const char* encoding) {
    iconv_t converter = iconv_open("UTF-8", encoding);
    if (reinterpret_cast<std::intptr_t>(converter) == -1) return std::nullopt;
    std::string text(3 * bytes.size(), '\0');
    char* from = bytes.data();
    char* to = text.data();
    std::size_t unread = bytes.size();
    std::size_t room = text.size();
    iconv(converter, &from, &unread, &to, &room);
    iconv_close(converter);
    if (unread > 0) return std::nullopt;
    text.resize(text.size() - room);
    return text;
}

std::optional<std::string> decode(std::string bytes) {
    if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) {
        return to_utf8(std::move(bytes), "UTF-16");
    }
    if (valid_utf8(bytes) == bytes) return bytes;
    return to_utf8(std::move(bytes), "WINDOWS-1252");
}

std::string with_plain_line_ends(std::string_view text) {
    std::string plain;
    plain.reserve(text.size());
    char previous = ' ';
    for (const char letter : text) {
        if (letter != '\n' || previous != '\r') plain += letter == '\r' ? '\n' : letter;
        previous = letter;
    }
    return plain;
}

}  // namespace

std::string read_text_file(const std::filesystem::path& path, std::string_view kind,
                           std::size_t largest) {
    const std::optional<std::string> decoded = decode(read_bytes(path, kind, largest));
    if (!decoded || is_among('\0', *decoded)) {
        throw InputError(fmt::format("{}: is not plain text, as {} must be; save it as UTF-8",
                                     path.string(), kind));
    }
    std::string_view text = *decoded;
    while (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
    return with_plain_line_ends(text);
}

void Where::reject(std::string_view message) const {
    if (file.empty()) throw InputError(std::string(message));  // it was on the command line
    throw InputError(fmt::format("{}:{}: {}", file, std::max<std::size_t>(line, 1), message));
}

}  // namespace berth
