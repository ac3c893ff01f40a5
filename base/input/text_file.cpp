#include "base/input/text_file.hpp"

#include <absl/strings/str_replace.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <optional>

#include <fmt/format.h>

#include "base/descriptor.hpp"
#include "base/errors.hpp"
#include "base/text.hpp"

namespace berth::inline base {
namespace {

constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

constexpr Seconds wait_for_a_writer = 3;

class UsersFile {
public:
    /// Without O_NONBLOCK, opening a named pipe waits for ever for a writer.
    UsersFile(const std::filesystem::path& path, std::string_view kind)
        : path_(path), kind_(kind), file_(Descriptor::try_open(path, O_RDONLY | O_NONBLOCK)) {
        if (!file_ || fstat(file_.number(), &status_) != 0) reject_as_unreadable();
        if (S_ISDIR(status_.st_mode)) reject(fmt::format("is a folder; name {}", kind_));
    }

    void require_regular() const {
        if (S_ISREG(status_.st_mode)) return;
        reject(fmt::format("is a pipe or a device, not a regular file; name {}", kind_));
    }

    /// Reads piece by piece, since a pipe has no size and a device no end.
    [[nodiscard]] std::string read_bytes(std::size_t largest) const {
        const auto size = static_cast<std::size_t>(status_.st_size);
        std::string bytes;
        if (size <= largest) bytes.reserve(size);
        std::string piece(std::size_t{1} << 16U, '\0');
        bool may_lack_a_writer = S_ISFIFO(status_.st_mode);
        while (std::max(size, bytes.size()) <= largest) {
            const ssize_t count = ::read(file_.number(), piece.data(), piece.size());
            if (count > 0) {
                bytes.append(piece, 0, static_cast<std::size_t>(count));
            } else if (count == 0 && may_lack_a_writer) {
                wait(wait_for_a_writer);
            } else if (count == 0) {
                return bytes;
            } else if (errno == EINTR || (errno == EAGAIN && !S_ISREG(status_.st_mode))) {
                wait(1);
            } else {
                reject_as_unreadable();
            }
            may_lack_a_writer = false;
        }
        reject(fmt::format(
            "is larger than {}, the limit for {}; check that it is the right file",
            largest >> 20U > 0 ? fmt::format("{} MiB", largest >> 20U) : counted(largest, "byte"),
            kind_));
    }

    [[noreturn]] void reject(std::string_view problem) const {
        throw InputError(abridged(fmt::format("{}: {}", path_.string(), problem)));
    }

private:
    void wait(Seconds longest) const {
        std::array watched{pollfd{file_.number(), POLLIN, 0}};
        wait_for(watched, longest);
    }

    [[noreturn]] void reject_as_unreadable() const {
        reject(fmt::format("cannot be read: {}; name {}", errno_text(), kind_));
    }

    std::filesystem::path path_;
    std::string_view kind_;
    Descriptor file_;
    struct stat status_{};
};

std::string plain_text_of(const UsersFile& file, std::string_view kind, std::size_t largest) {
    std::optional<std::string> text = decoded(file.read_bytes(largest), largest);
    if (!text || is_among('\0', *text)) {
        file.reject(fmt::format("is not plain text, as {} must be; save it as UTF-8", kind));
    }
    std::size_t start = 0;
    while (std::string_view(*text).substr(start).starts_with(byte_order_mark)) {
        start += byte_order_mark.size();
    }
    text->erase(0, start).shrink_to_fit();
    if (!is_among('\r', *text)) return std::move(*text);
    return absl::StrReplaceAll(*text, {{"\r\n", "\n"}, {"\r", "\n"}});
}

}  // namespace

std::string read_text_file(const std::filesystem::path& path, std::string_view kind,
                           std::size_t largest) {
    const UsersFile file(path, kind);
    file.require_regular();
    return plain_text_of(file, kind, largest);
}

std::string read_file_or_pipe(const std::filesystem::path& path, std::string_view kind,
                              std::size_t largest) {
    return plain_text_of(UsersFile(path, kind), kind, largest);
}

std::string abridged(std::string_view message) {
    constexpr std::size_t kept = 450;
    if (message.size() <= 2 * kept) return std::string(message);
    return valid_utf8(
        fmt::format("{} ... {}", message.substr(0, kept), message.substr(message.size() - kept)));
}

std::string Where::before(std::string_view message) const {
    if (file.empty()) return abridged(message);  // the text was on the command line
    return fmt::format("{}:{}: {}", abridged(file), std::max<std::size_t>(line, 1),
                       abridged(message));
}

void Where::reject(std::string_view message) const {
    throw InputError(before(message));
}

}  // namespace berth::inline base
