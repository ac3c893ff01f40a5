// The control plane, and the only user of MPI. One thread calls it, and nothing in it blocks:
// MPI waits by spinning, which would take a core from the jobs. It uses no collective, so no rank
// ever waits for all the others.
#pragma once

#include <cstddef>
#include <deque>
#include <memory>
#include <optional>
#include <string>

#include "policies/core/ids.hpp"

namespace berth {

inline constexpr WorkerId coordinator_id{0};

class Link {
public:
    struct Message {
        WorkerId from{};
        std::string bytes;
    };

    /// Without MPI there is one worker, which is the coordinator.
    explicit Link(bool with_mpi);
    Link(const Link&) = delete;
    Link& operator=(const Link&) = delete;

    /// Finalises MPI if `close` was called. Otherwise this process is failing, and its exit status
    /// makes the launcher end the others, for which MPI_Finalize would wait for ever.
    ~Link();

    [[nodiscard]] WorkerId self() const { return self_; }
    [[nodiscard]] std::size_t size() const { return size_; }

    void send(WorkerId to, std::string bytes);

    /// Also moves on what is being sent.
    [[nodiscard]] std::optional<Message> receive();

    /// Whether a message is on its way in or out, so that `receive` should be called again soon.
    [[nodiscard]] bool is_busy() const;

    /// Every worker is leaving in good order.
    void close() { closed_ = true; }

private:
    struct Transfers;

    WorkerId self_ = coordinator_id;
    std::size_t size_ = 1;
    std::deque<std::string> to_self_;
    std::unique_ptr<Transfers> mpi_;
    bool closed_ = false;
};

}  // namespace berth
