#include "runtime/reading/followed_file.hpp"

#include <fcntl.h>

#include <algorithm>
#include <utility>

namespace berth::runtime {
namespace {

constexpr std::size_t usual_read = 1 << 16;

/// After an image in an event file, another is likely.
constexpr std::size_t read_after_skip = 1 << 13;

/// A flood's first and last lines are read in any case, as a script ends with its results.
constexpr double first_of_flood = 1 << 18;
constexpr std::uint64_t last_of_flood = 1 << 20;

/// How far a file that cannot be skipped through may overdraw its credit once its writer has ended.
constexpr double most_overdrawn = 64 << 20;

/// A short line costs as much to read as one of this length.
constexpr std::size_t least_bytes_a_line = 64;

constexpr std::uint64_t bytes_compared = 64;

std::string bytes_before(const Descriptor& file, std::uint64_t offset) {
    const std::uint64_t count = std::min(offset, bytes_compared);
    return file.read_at(offset - count, count);
}

/// Whatever the order of its columns.
std::size_t hash_of(const Values& reading) {
    std::size_t hash = std::hash<std::int64_t>()(reading.step.value_or(-1));
    for (const auto& [name, value] : reading.metrics) {
        hash += std::hash<std::string>()(name) ^ std::hash<double>()(value);
    }
    return hash;
}

}  // namespace

FollowedFile::Version FollowedFile::look() const {
    struct stat status{};
    if (stat(path_.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return version_;
    return {static_cast<std::uint64_t>(status.st_size),
            static_cast<std::int64_t>(static_cast<std::uint64_t>(status.st_mtim.tv_sec) *
                                      1'000'000'000U) +
                status.st_mtim.tv_nsec};
}

void FollowedFile::pass_over_contents() {
    version_ = look();
    const Descriptor file = Descriptor::try_open(path_, O_RDONLY | O_NONBLOCK);
    if (!file) return;
    // A table's rows still need its header.
    const std::string start = file.read_at(0, usual_read);
    Findings unused;
    format_ = make_format_();
    std::ignore = format_->take(start.substr(0, start.find('\n') + 1), false, unused);
    format_->settle(unused);
    offset_ = version_.size;
    last_bytes_ = bytes_before(file, offset_);
}

Findings FollowedFile::read(Time now, bool writer_has_ended) {
    // Once the writer has ended, reading earns no more time for itself.
    if (!std::exchange(has_ended_, writer_has_ended)) {
        credit_ = std::min(longest_burst,
                           credit_ + (now - std::exchange(credited_at_, now)) * bytes_per_second);
    }
    is_behind_ = false;
    Findings found;
    if (credit_ <= 0 && !writer_has_ended) return found;

    const Version version = look();
    const bool has_changed = std::exchange(version_, version) != version;
    const bool has_work = has_unread_ || (has_changed && version.size + offset_ > 0) ||
                          (writer_has_ended && offset_ < version.size);
    if (const Descriptor file =
            has_work ? Descriptor::try_open(path_, O_RDONLY | O_NONBLOCK) : Descriptor()) {
        if (!format_ || (has_changed && was_written_anew(file))) {
            format_ = make_format_();
            offset_ = readings_seen_ = 0;
        }
        if (makes_room(writer_has_ended)) read_next(file, writer_has_ended, found);
    }
    if (format_ && (writer_has_ended ? !is_behind_ : !has_work)) format_->settle(found);
    drop_repeats(found);
    return found;
}

bool FollowedFile::was_written_anew(const Descriptor& file) const {
    return bytes_before(file, std::min(offset_, version_.size)) != last_bytes_ ||
           (format_->is_one_document() && offset_ >= version_.size);
}

/// Skips what there is no credit for. Returns false if no more is to be read.
bool FollowedFile::makes_room(bool writer_has_ended) {
    const std::uint64_t backlog = version_.size - std::min(offset_, version_.size);
    const std::uint64_t kept = writer_has_ended ? last_of_flood : usual_read;
    // A burst that could not catch up would only take a core from the jobs.
    if (format_->can_skip() && static_cast<double>(backlog) > longest_burst) {
        credit_ = std::min(credit_, first_of_flood);
    }
    is_flooded_ = (is_flooded_ || credit_ <= 0) && backlog > kept;
    if (is_flooded_ && format_->can_skip()) {
        format_->skip_ahead();
        offset_ = version_.size - kept;
        has_left_some_unread_ = true;
    } else if (is_flooded_ && credit_ < -most_overdrawn) {
        has_left_some_unread_ = true;
        return false;
    }
    return true;
}

void FollowedFile::read_next(const Descriptor& file, bool writer_has_ended, Findings& found) {
    const std::uint64_t backlog = version_.size - std::min(offset_, version_.size);
    const std::size_t wanted = next_read_ > 0 ? next_read_ : usual_read;
    const std::string bytes = file.read_at(offset_, std::min<std::uint64_t>(wanted, backlog));
    const bool is_more = bytes.size() == wanted && wanted < backlog;
    const std::uint64_t taken = format_->take(bytes, writer_has_ended && !is_more, found);
    offset_ += taken;
    last_bytes_ = bytes_before(file, std::min(offset_, version_.size));
    const auto lines = static_cast<std::size_t>(std::ranges::count(bytes, '\n'));
    credit_ -= static_cast<double>(std::max(bytes.size(), lines * least_bytes_a_line));
    is_flooded_ |= credit_ <= 0;

    next_read_ = taken > bytes.size() ? read_after_skip : 0;
    if (taken == 0 && is_more) next_read_ = format_->longest_record();
    has_unread_ = is_more && offset_ < version_.size;
    is_behind_ = has_unread_ && (credit_ > 0 || writer_has_ended);
}

void FollowedFile::drop_repeats(Findings& found) {
    if (found.readings.empty()) return;
    if (readings_seen_ == 0) {
        const std::size_t first = hash_of(found.readings.front());
        if (std::exchange(first_reading_, first) != first) readings_given_ = 0;
    }
    const std::size_t repeats = std::min(
        found.readings.size(), readings_given_ - std::min(readings_given_, readings_seen_));
    readings_seen_ += found.readings.size();
    readings_given_ = std::max(readings_given_, readings_seen_);
    found.readings.erase(found.readings.begin(),
                         found.readings.begin() + static_cast<std::ptrdiff_t>(repeats));
    if (repeats > 0) found.counts.clear();
}

}  // namespace berth::runtime
