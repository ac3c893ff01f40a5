#include "record/folder/ownership.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <sstream>

#include <fmt/format.h>

#include "base/clock.hpp"
#include "base/environment.hpp"
#include "base/errors.hpp"
#include "base/process_tree.hpp"
#include "base/text.hpp"
#include "base/token.hpp"

namespace berth::record {
namespace {

constexpr const char* owner_file = "run.owner";
constexpr std::size_t note_bytes = 256;

/// A heartbeat that stands still for this many of its periods has stopped.
constexpr int beats_to_show_life = 8;

/// For readers. The limit leaves room for a slow file system and for clocks that differ.
constexpr Seconds longest_live_silence = 60;

std::string this_kernel() {
    std::error_code hidden;
    return fmt::format("{}/{}",
                       trim(read_system_file("/proc/sys/kernel/random/boot_id").value_or("")),
                       std::filesystem::read_symlink("/proc/self/ns/pid", hidden).string());
}

std::uint64_t inode_of(const Descriptor& file) {
    struct stat status{};
    return fstat(file.number(), &status) == 0 ? status.st_ino : 0;
}

/// One look at the file, which is opened afresh so that an NFS client asks its server.
struct Sighting {
    Descriptor file;
    std::string text = file.read(note_bytes);
    std::optional<OwnerNote> note;

    explicit Sighting(const std::filesystem::path& path)
        : file(Descriptor::try_open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK)) {
        OwnerNote read;
        if (std::istringstream(text) >> read.host >> read.kernel >> read.pid >> read.born >>
            read.inode >> read.beat >> read.outcomes_written >> read.outcomes_synced) {
            note = std::move(read);
        }
    }

    /// Asks about a read lock, which only a writer's lock prevents: readers cannot pose as owners.
    [[nodiscard]] bool is_locked() const {
        struct flock wish{.l_type = F_RDLCK};
        return fcntl(file.number(), F_OFD_GETLK, &wish) == 0 && wish.l_type == F_WRLCK;
    }

    [[nodiscard]] bool is_from_here() const {
        return note && note->host == host_name() && note->kernel == this_kernel();
    }

    /// Nothing if only the heartbeat can tell.
    [[nodiscard]] std::optional<bool> is_live() const {
        if (!file || (note && note->pid == 0)) return false;
        if (is_locked()) return true;
        if (!note || !is_from_here()) return std::nullopt;
        if (note->inode != inode_of(file)) return false;
        const auto pid = static_cast<pid_t>(note->pid);
        const ProcessStatus process = status_of(pid);
        // /proc may hide other users' processes.
        if (process.born == 0 && kill(pid, 0) != 0 && errno == EPERM) return std::nullopt;
        return !process.has_ended && process.born == note->born;
    }
};

/// The wait counts looks and not time, as a server that holds up a look holds up the owner too.
bool beats_on(const std::filesystem::path& path, const Sighting& first) {
    constexpr int looks_per_beat = 4;
    for (int look = 0; look < beats_to_show_life * looks_per_beat; ++look) {
        wait_for({}, Ownership::beat_period / looks_per_beat);
        if (Sighting(path).text != first.text) return true;
    }
    return false;
}

[[noreturn]] void throw_in_use(const std::filesystem::path& folder) {
    throw InputError(fmt::format(
        "{}: another berth is running in this folder; wait for it to end, or add jobs to it with "
        "berth submit",
        folder.string()));
}

/// Nobody else can open it until it is locked. A file system without locks is no error.
Descriptor create_locked(const std::filesystem::path& path) {
    Descriptor file(open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR));
    if (!file) return file;
    struct flock lock{.l_type = F_WRLCK};
    fcntl(file.number(), F_OFD_SETLK, &lock);
    struct stat folder{};
    stat(path.parent_path().c_str(), &folder);
    fchmod(file.number(), S_IRUSR | S_IWUSR | (folder.st_mode & (S_IRGRP | S_IROTH)));
    return file;
}

}  // namespace

Ownership::Ownership(const std::filesystem::path& folder, const std::filesystem::path& shown)
    : path_(folder / owner_file),
      file_(create_locked(path_)),
      note_{host_name(), this_kernel(), getpid(), status_of(getpid()).born} {
    if (file_) {
        note_.inode = inode_of(file_);
        write_note();
        return;
    }
    if (errno != EEXIST) throw_errno("cannot make " + path_.string());

    const Sighting earlier(path_);
    const std::optional<bool> is_live = earlier.is_live();
    if (is_live ? *is_live : beats_on(path_, earlier)) throw_in_use(shown);
    if (const auto& note = earlier.note) {
        // What was not synced is lost if the node crashed, and that is no damage.
        inherited_ = earlier.is_from_here() ? note->outcomes_written : note->outcomes_synced;
        note_.outcomes_written = note_.outcomes_synced = *inherited_;
        leaves_note_ = true;
    } else if (earlier.text.empty()) {
        inherited_ = 0;  // by an empty file the user vouches for the journal
    }
    const std::filesystem::path draft = folder / fmt::format(".{}.{}", owner_file, new_token());
    file_ = create_locked(draft);
    if (!file_) throw_errno("cannot make " + draft.string());
    note_.inode = inode_of(file_);
    write_note();
    const bool has_rival = Sighting(path_).text != earlier.text;
    if (has_rival) {
        remove(draft);
    } else {
        rename(draft, path_);
        // Of two that take over at the same moment, the later one wins.
        constexpr Seconds time_for_a_rival = 0.01;
        wait_for({}, time_for_a_rival);
    }
    if (has_rival || is_usurped()) throw_in_use(shown);
}

Ownership::~Ownership() {
    note_.pid = 0;
    write_note();
    if (is_usurped()) return;
    file_ = {};  // NFS keeps a file that is removed while open under another name
    if (!leaves_note_) unlink(path_.c_str());
}

void Ownership::note_outcomes_written(std::uint64_t end) {
    const std::scoped_lock lock(mutex_);
    note_.outcomes_written = end;
    note_.outcomes_synced = std::min(note_.outcomes_synced, end);
    leaves_note_ = true;
    write_note();
}

std::uint64_t Ownership::outcomes_written() {
    const std::scoped_lock lock(mutex_);
    return note_.outcomes_written;
}

void Ownership::beat(std::uint64_t outcomes_synced) {
    {
        const std::scoped_lock lock(mutex_);
        note_.outcomes_synced = outcomes_synced;
        write_note();
    }
    std::ignore = file_.sync();  // or an NFS client would keep it to itself
}

bool Ownership::is_usurped() const {
    return !file_.is_at(path_);
}

void Ownership::note_all_published() {
    const std::scoped_lock lock(mutex_);
    leaves_note_ = false;
}

/// In place and at one length, so that it needs no more room on a full disk.
void Ownership::write_note() {
    const std::string line =
        fmt::format("{} {} {} {} {} {:.3f} {} {}", note_.host, note_.kernel, note_.pid, note_.born,
                    note_.inode, Clock().now(), note_.outcomes_written, note_.outcomes_synced);
    const std::string padded = fmt::format("{:<{}}\n", line, note_bytes - 1);
    std::ignore = pwrite(file_.number(), padded.data(), padded.size(), 0);
}

bool has_live_owner(const std::filesystem::path& folder) {
    const Sighting owner(folder / owner_file);
    return owner.is_live().value_or(owner.note &&
                                    Clock().now() - owner.note->beat < longest_live_silence);
}

}  // namespace berth::record
