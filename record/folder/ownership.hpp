// Who may write a run's record. The owner holds a lock on the file run.owner and, since a file
// system may have no locks or keep them to one node, also renews a heartbeat in it.
//
// The file outlives an owner that is killed. It then tells how long the journal must at least be,
// which a journal that was cut short cannot tell of itself.
#pragma once

#include <cstdint>
#include <filesystem>
#include <mutex>
#include <optional>
#include <string>

#include "base/descriptor.hpp"
#include "policies/core/time.hpp"

namespace berth::record {

/// The file's one line.
struct OwnerNote {
    std::string host;
    std::string kernel;  ///< The boot and the namespace of pids, within which `pid` has a meaning.
    long long pid = 0;   ///< 0 once the owner has let go.
    long long born = 0;
    std::uint64_t inode = 0;  ///< The file's own, by which a copy is told from it.
    Time beat = 0;

    /// The position at which the journal's last outcome ends: as the kernel has it, and as the disk
    /// has.
    std::uint64_t outcomes_written = 0;
    std::uint64_t outcomes_synced = 0;
};

/// All but the constructor may be called from any thread.
class Ownership {
public:
    static constexpr Seconds beat_period = 1;

    /// Throws InputError, which names `shown`, if the folder has a live owner. To be sure of one on
    /// another host, it may watch the heartbeat for some seconds.
    Ownership(const std::filesystem::path& folder, const std::filesystem::path& shown);
    Ownership(const Ownership&) = delete;
    Ownership& operator=(const Ownership&) = delete;
    ~Ownership();

    /// How far the journal must reach to hold every outcome, if an earlier owner noted that.
    [[nodiscard]] std::optional<std::uint64_t> inherited_outcomes() const { return inherited_; }

    void note_outcomes_written(std::uint64_t end);
    [[nodiscard]] std::uint64_t outcomes_written();

    /// Renews the heartbeat.
    void beat(std::uint64_t outcomes_synced);

    /// Whether the file has gone or is another's, as it may be once this berth has long been
    /// suspended.
    [[nodiscard]] bool is_usurped() const;

    /// The HDF5 file now holds the whole journal, so the note need not be left.
    void note_all_published();

private:
    void write_note();

    std::filesystem::path path_;
    Descriptor file_;
    std::optional<std::uint64_t> inherited_;
    std::mutex mutex_;
    OwnerNote note_;
    bool leaves_note_ = false;
};

/// The check takes no lock, so it hinders nobody.
[[nodiscard]] bool has_live_owner(const std::filesystem::path& folder);

}  // namespace berth::record
