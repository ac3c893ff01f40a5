#include "runtime/control/link.hpp"

#include <list>

#include <mpi.h>

namespace berth {
namespace {

constexpr int tag = 0;

/// MPI reads or writes `bytes` until the request is done, so these stay put in a list.
struct Transfer {
    WorkerId peer{};
    std::string bytes;
    MPI_Request request = MPI_REQUEST_NULL;

    bool is_done() {
        int done = 0;
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        return done != 0;
    }
};

}  // namespace

// MPI's default error handler ends the run with its own message, so no status is checked here.
struct Link::Transfers {
    std::list<Transfer> outgoing;
    std::list<Transfer>
        incoming;  ///< In the order they were matched, which is each sender's order.

    bool match_one() {
        int found = 0;
        MPI_Message message{};
        MPI_Status status{};
        MPI_Improbe(MPI_ANY_SOURCE, tag, MPI_COMM_WORLD, &found, &message, &status);
        if (found == 0) return false;
        int count = 0;
        MPI_Get_count(&status, MPI_BYTE, &count);
        Transfer& transfer =
            incoming.emplace_back(Transfer{static_cast<WorkerId>(status.MPI_SOURCE)});
        transfer.bytes.resize(static_cast<std::size_t>(count));
        MPI_Imrecv(transfer.bytes.data(), count, MPI_BYTE, &message, &transfer.request);
        return true;
    }
};

Link::Link(bool with_mpi) {
    if (!with_mpi) return;
    int level = 0;
    int rank = 0;
    int size = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    self_ = static_cast<WorkerId>(rank);
    size_ = static_cast<std::size_t>(size);
    mpi_ = std::make_unique<Transfers>();
}

Link::~Link() {
    if (!mpi_ || !closed_) return;
    for (Transfer& transfer : mpi_->outgoing) MPI_Wait(&transfer.request, MPI_STATUS_IGNORE);
    MPI_Finalize();
}

void Link::send(WorkerId to, std::string bytes) {
    if (to == self_) {
        to_self_.push_back(std::move(bytes));
        return;
    }
    Transfer& transfer = mpi_->outgoing.emplace_back(Transfer{to, std::move(bytes)});
    MPI_Isend(transfer.bytes.data(), static_cast<int>(transfer.bytes.size()), MPI_BYTE,
              static_cast<int>(to), tag, MPI_COMM_WORLD, &transfer.request);
}

std::optional<Link::Message> Link::receive() {
    if (!to_self_.empty()) {
        Message message{self_, std::move(to_self_.front())};
        to_self_.pop_front();
        return message;
    }
    if (size_ == 1) return std::nullopt;

    mpi_->outgoing.remove_if([](Transfer& transfer) { return transfer.is_done(); });
    // Twice, because a probe that finds nothing is what makes MPI look at the network.
    if (!mpi_->match_one()) mpi_->match_one();
    if (mpi_->incoming.empty() || !mpi_->incoming.front().is_done()) return std::nullopt;
    Message message{mpi_->incoming.front().peer, std::move(mpi_->incoming.front().bytes)};
    mpi_->incoming.pop_front();
    return message;
}

bool Link::is_busy() const {
    return !to_self_.empty() || (mpi_ && !(mpi_->outgoing.empty() && mpi_->incoming.empty()));
}

}  // namespace berth
