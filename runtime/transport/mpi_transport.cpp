#include "runtime/transport/mpi_transport.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <list>
#include <numeric>
#include <set>
#include <thread>
#include <utility>

#include <mpi.h>

namespace berth::runtime {
namespace {

constexpr int tag = 0;

/// MPI_Finalize waits for every worker, and one may be lost at the last moment.
constexpr std::chrono::seconds longest_finalising{30};

/// Symbols are looked up at run time, so that one build runs with Open MPI 4 and with 5.
template <typename T>
T* find_symbol(const char* name) {
    return reinterpret_cast<T*>(dlsym(RTLD_DEFAULT, name));
}

/// User-level fault mitigation: an MPI that outlives a process, and says which one has died.
class Ulfm {
public:
    /// Open MPI 5 always has the functions, but they do nothing without `--with-ft ulfm`.
    [[nodiscard]] bool is_on() const {
        return is_on_ != nullptr && *is_on_ && acknowledge_ != nullptr && acknowledged_ != nullptr;
    }

    /// Returns all ranks that have died so far. Until their deaths are acknowledged, every probe
    /// for any sender fails.
    [[nodiscard]] std::vector<int> acknowledge_deaths() const {
        MPI_Group dead{};
        MPI_Group world{};
        int count = 0;
        acknowledge_(MPI_COMM_WORLD);
        if (acknowledged_(MPI_COMM_WORLD, &dead) != MPI_SUCCESS) return {};
        MPI_Group_size(dead, &count);
        std::vector<int> places(static_cast<std::size_t>(count));
        std::iota(places.begin(), places.end(), 0);
        std::vector<int> ranks(places.size());
        MPI_Comm_group(MPI_COMM_WORLD, &world);
        MPI_Group_translate_ranks(dead, count, places.data(), world, ranks.data());
        MPI_Group_free(&world);
        MPI_Group_free(&dead);
        return ranks;
    }

private:
    const bool* is_on_ = find_symbol<bool>("ompi_ftmpi_enabled");
    int (*acknowledge_)(MPI_Comm) = find_symbol<int(MPI_Comm)>("MPIX_Comm_failure_ack");
    int (*acknowledged_)(MPI_Comm, MPI_Group*) =
        find_symbol<int(MPI_Comm, MPI_Group*)>("MPIX_Comm_failure_get_acked");
};

/// MPI reads or writes `bytes` until the request is done, so these stay put in a list.
struct Transfer {
    WorkerId peer{};
    std::string bytes;
    MPI_Request request = MPI_REQUEST_NULL;
};

using TransferList = std::list<Transfer>;

}  // namespace

struct MpiTransport::Transfers {
    Ulfm ulfm;
    TransferList outgoing;
    TransferList incoming;   ///< In the order they were matched, which is each sender's order.
    TransferList abandoned;  ///< Kept, as MPI may yet touch their bytes.
    std::set<WorkerId> dropped;
    std::set<WorkerId> broken;
    std::vector<WorkerId> newly_broken;

    void note_broken(WorkerId peer) {
        if (broken.insert(peer).second) newly_broken.push_back(peer);
    }

    /// After one message has failed, no later one of that peer's may count.
    void check(int status, WorkerId peer) {
        if (status != MPI_SUCCESS) note_broken(peer);
    }

    bool is_done(Transfer& transfer) {
        int done = 0;
        check(MPI_Test(&transfer.request, &done, MPI_STATUS_IGNORE), transfer.peer);
        return done != 0;
    }

    bool match_one() {
        int found = 0;
        MPI_Message message{};
        MPI_Status status{};
        if (MPI_Improbe(MPI_ANY_SOURCE, tag, MPI_COMM_WORLD, &found, &message, &status) !=
            MPI_SUCCESS) {
            if (!ulfm.is_on()) return false;
            for (const int rank : ulfm.acknowledge_deaths()) {
                note_broken(static_cast<WorkerId>(rank));
            }
            return false;
        }
        if (found == 0) return false;
        int count = 0;
        MPI_Get_count(&status, MPI_BYTE, &count);
        const auto peer = static_cast<WorkerId>(status.MPI_SOURCE);
        Transfer& transfer = incoming.emplace_back(Transfer{peer});
        transfer.bytes.resize(static_cast<std::size_t>(count));
        check(MPI_Imrecv(transfer.bytes.data(), count, MPI_BYTE, &message, &transfer.request),
              peer);
        return true;
    }

    /// A worker that freezes in the middle of a long message must not hold up the others'.
    std::optional<Message> take_arrival() {
        std::set<WorkerId> held_up;
        for (auto transfer = incoming.begin(); transfer != incoming.end();) {
            const WorkerId peer = transfer->peer;
            if (held_up.contains(peer) || !is_done(*transfer)) {
                held_up.insert(peer);
                ++transfer;
                continue;
            }
            Message message{peer, std::move(transfer->bytes)};
            transfer = incoming.erase(transfer);
            if (!dropped.contains(peer) && !broken.contains(peer)) return message;
        }
        return std::nullopt;
    }

    void abandon(TransferList& list, WorkerId peer) {
        for (auto next = list.begin(); next != list.end();) {
            const auto transfer = next++;
            if (transfer->peer == peer) abandoned.splice(abandoned.end(), list, transfer);
        }
    }
};

MpiTransport::MpiTransport() {
    int level = 0;
    int rank = 0;
    int size = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &level);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    self_ = static_cast<WorkerId>(rank);
    size_ = static_cast<std::size_t>(size);
    mpi_ = std::make_unique<Transfers>();
}

MpiTransport::~MpiTransport() = default;

void MpiTransport::send(WorkerId to, std::string bytes) {
    if (mpi_->broken.contains(to)) return;
    TransferList& list = mpi_->dropped.contains(to) ? mpi_->abandoned : mpi_->outgoing;
    Transfer& transfer = list.emplace_back(Transfer{to, std::move(bytes)});
    mpi_->check(MPI_Isend(transfer.bytes.data(), static_cast<int>(transfer.bytes.size()), MPI_BYTE,
                          static_cast<int>(to), tag, MPI_COMM_WORLD, &transfer.request),
                to);
}

std::optional<MpiTransport::Message> MpiTransport::receive() {
    if (size_ == 1) return std::nullopt;

    mpi_->outgoing.remove_if([this](Transfer& transfer) { return mpi_->is_done(transfer); });
    // Twice, because a probe that finds nothing is what makes MPI look at the network.
    if (!mpi_->match_one()) mpi_->match_one();
    return mpi_->take_arrival();
}

bool MpiTransport::is_busy() const {
    return !mpi_->outgoing.empty() || !mpi_->incoming.empty();
}

bool MpiTransport::survives_losses() const {
    return mpi_->ulfm.is_on();
}

std::vector<WorkerId> MpiTransport::take_broken() {
    return std::exchange(mpi_->newly_broken, {});
}

void MpiTransport::drop(WorkerId peer) {
    mpi_->dropped.insert(peer);
    mpi_->abandon(mpi_->outgoing, peer);
    mpi_->abandon(mpi_->incoming, peer);
}

void MpiTransport::finalise(int exit_status) {
    std::fflush(nullptr);
    std::thread([exit_status] {
        std::this_thread::sleep_for(longest_finalising);
        std::_Exit(exit_status);
    }).detach();
    for (Transfer& transfer : mpi_->outgoing) MPI_Wait(&transfer.request, MPI_STATUS_IGNORE);
#ifdef MPICH
    // Over UCX's TCP, MPI_Finalize asks each peer to confirm, and then waits without answering. So
    // it hangs if one has confirmed from another call and asks later. After this none is in one.
    MPI_Barrier(MPI_COMM_WORLD);
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
#endif
    MPI_Finalize();
}

void MpiTransport::abandon(int exit_status) {
    if (exit_status != 0) return;  // that is enough to make a launcher end the others
    if (survives_losses() && std::ranges::includes(mpi_->broken, mpi_->dropped)) return;
    abort(exit_status);
}

void MpiTransport::abort(int exit_status) {
    std::fflush(nullptr);
    MPI_Abort(MPI_COMM_WORLD, exit_status);
}

std::string mpi_library() {
    std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
    int length = 0;
    MPI_Get_library_version(text.data(), &length);
    const std::string whole = text.data();
    return whole.substr(0, whole.find_first_of(",\n"));
}

}  // namespace berth::runtime
