// The control plane, and the only user of MPI. One thread calls it, and nothing in it blocks:
// MPI waits by spinning, which would take a core from the jobs. It uses no collective, so no rank
// ever waits for all the others.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "policies/core/ids.hpp"

namespace berth::runtime {

inline constexpr WorkerId coordinator_id{0};

/// As in "Open MPI v4.1.4". It does not start MPI.
[[nodiscard]] std::string mpi_library();

class MpiTransport {
public:
    struct Message {
        WorkerId from{};
        std::string bytes;
    };

    /// Starts MPI, which waits for every other process to do so.
    MpiTransport();
    MpiTransport(const MpiTransport&) = delete;
    MpiTransport& operator=(const MpiTransport&) = delete;

    /// Does not finalise MPI. A process that is failing would wait there for ever, whereas its exit
    /// status makes the launcher end the others.
    ~MpiTransport();

    [[nodiscard]] WorkerId self() const { return self_; }
    [[nodiscard]] std::size_t size() const { return size_; }

    /// `to` must be another process.
    void send(WorkerId to, std::string bytes);

    /// Also makes progress on the messages that are being sent.
    [[nodiscard]] std::optional<Message> receive();

    /// Whether a message is on its way in or out, so that `receive` should be called again soon.
    [[nodiscard]] bool is_busy() const;

    /// Whether MPI and its launcher go on without a process.
    [[nodiscard]] bool survives_losses() const;

    /// The peers that MPI has found dead or out of reach since the last call.
    [[nodiscard]] std::vector<WorkerId> take_broken();

    /// From now on nothing of that peer's is received, and nothing sent to it is waited for.
    void drop(WorkerId peer);

    /// Ends MPI when every worker is leaving. If one never does, the process exits with that
    /// status.
    void finalise(int exit_status);

    /// Replaces `finalise` after a loss: has the launcher end the processes that may still linger.
    void abandon(int exit_status);

    /// Has the launcher end every process, and exit with that status.
    static void abort(int exit_status);

private:
    struct Transfers;

    WorkerId self_ = coordinator_id;
    std::size_t size_ = 1;
    std::unique_ptr<Transfers> mpi_;
};

}  // namespace berth::runtime
