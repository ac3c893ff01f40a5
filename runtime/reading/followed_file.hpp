#pragma once

#include <sys/stat.h>

#include <filesystem>
#include <functional>
#include <memory>
#include <string>

#include "base/descriptor.hpp"
#include "runtime/reading/format.hpp"

namespace berth::runtime {

/// Follows a file that a script appends to or writes anew, a bounded part at a time. No descriptor
/// is held between reads, since NFS cannot remove a file that is open.
class FollowedFile {
public:
    /// What a file may cost. Past that, text is read only at its end, and other files fall behind.
    static constexpr double bytes_per_second = 256 << 10;
    static constexpr double longest_burst = 16 << 20;

    using MakeFormat = std::function<std::unique_ptr<Format>()>;

    FollowedFile(std::filesystem::path path, MakeFormat make_format)
        : path_(std::move(path)), make_format_(std::move(make_format)) {}

    /// Takes what the file holds now for another attempt's.
    void pass_over_contents();

    /// Once `writer_has_ended`, a last line needs no newline.
    [[nodiscard]] Findings read(Time now, bool writer_has_ended);

    /// Whether the last `read` left more that may be read at once.
    [[nodiscard]] bool is_behind() const { return is_behind_; }
    [[nodiscard]] bool has_left_some_unread() const { return has_left_some_unread_; }
    [[nodiscard]] const std::filesystem::path& path() const { return path_; }

private:
    struct Version {
        std::uint64_t size = 0;
        std::int64_t modified = 0;

        friend bool operator==(const Version&, const Version&) = default;
    };

    [[nodiscard]] Version look() const;
    [[nodiscard]] bool was_written_anew(const Descriptor& file) const;
    [[nodiscard]] bool makes_room(bool writer_has_ended);
    void read_next(const Descriptor& file, bool writer_has_ended, Findings& found);
    void drop_repeats(Findings& found);

    std::filesystem::path path_;
    MakeFormat make_format_;
    std::unique_ptr<Format> format_;
    Version version_;
    bool has_unread_ = false;
    std::uint64_t offset_ = 0;
    std::string last_bytes_;  ///< Those before `offset_`.
    std::size_t next_read_ = 0;
    double credit_ = longest_burst;  ///< Grows with time, and is spent by reading.
    Time credited_at_ = -never;
    bool has_ended_ = false;
    bool is_flooded_ = false;
    bool is_behind_ = false;
    bool has_left_some_unread_ = false;

    // A file that is written anew and starts as it did before is the same history, made longer.
    std::size_t first_reading_ = 0;
    std::size_t readings_given_ = 0;
    std::size_t readings_seen_ = 0;  ///< Since the file was last read from its start.
};

}  // namespace berth::runtime
