// Every rank's cells lie in memory that all have mapped, so a collective is one pass between two
// barriers, with no copy to send. The cores themselves do that work, so there is nothing to
// overlap, and all-reduces of neighbouring cells wait for `finish` and go as one.
#include "workloads/cpu/shared_memory_communicator.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <climits>

#include "workloads/client/patience.hpp"
#include "workloads/cpu/shared_memory.hpp"
#include "workloads/cpu/threads.hpp"

namespace berth::workloads {
namespace {

/// Waking a sleeper takes about half this long.
constexpr double spin_seconds = 1e-4;

constexpr timespec longest_sleep{.tv_sec = 0, .tv_nsec = 50'000'000};
constexpr std::size_t sums_at_a_time = 2048;
constexpr std::size_t cells_in_a_line = 16;

/// Not std::barrier, which is for one process and cannot give up.
class Barrier {
public:
    Barrier(const Peers& peers, SharedMemory memory) : peers_(&peers), memory_(std::move(memory)) {}

    void pass() {
        auto* const word = static_cast<std::uint32_t*>(memory_.address());
        const std::atomic_ref arrivals(*word);
        due_ += static_cast<std::uint32_t>(peers_->job().size);
        if (++arrivals == due_) syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX);
        for (Patience patience(*peers_);;) {
            const std::uint32_t seen = arrivals;
            if (static_cast<std::int32_t>(seen - due_) >= 0) return;  // the count wraps
            if (patience.seconds() < spin_seconds) continue;
            patience.check("a collective");
            syscall(SYS_futex, word, FUTEX_WAIT, seen, &longest_sleep);
        }
    }

private:
    const Peers* peers_;
    SharedMemory memory_;
    std::uint32_t due_ = 0;
};

/// The same cells of each rank.
struct Twins {
    float* first = nullptr;
    std::size_t stride = 0;
    std::size_t count = 0;

    [[nodiscard]] float* of(std::size_t rank) const { return first + rank * stride; }
};

class SharedMemoryCommunicator final : public Communicator {
public:
    SharedMemoryCommunicator(const Peers& peers, SharedMemory counter)
        : peers_(&peers), job_(&peers.job()), barrier_(peers, std::move(counter)) {}

    float* allocate(std::size_t count) override {
        const std::size_t stride = parts_of(count, cells_in_a_line) * cells_in_a_line;
        auto memory = SharedMemory::among(*peers_, job_->size * stride * sizeof(float));
        if (!memory) throw std::bad_alloc();
        const Twins cells{static_cast<float*>(memory->address()), stride, count};
        regions_.emplace_back(cells, std::move(*memory));
        return cells.of(job_->rank);
    }

    void start(Collective collective, float* cells, std::size_t count) override {
        Twins twins = twins_of(cells, count);
        if (collective == Collective::all_reduce && waiting_ == collective &&
            twins.first + count == cells_.first) {
            twins.count += cells_.count;
        } else {
            run_what_waits();
        }
        waiting_ = collective;
        cells_ = twins;
    }

    double finish() override {
        run_what_waits();
        return std::exchange(seconds_, 0);
    }

private:
    [[nodiscard]] Twins twins_of(const float* cells, std::size_t count) const {
        for (const auto& [region, memory] : regions_) {
            const float* const own = region.of(job_->rank);
            if (std::greater_equal()(cells, own) &&
                std::less_equal()(cells + count, own + region.count)) {
                return {region.first + (cells - own), region.stride, count};
            }
        }
        throw std::logic_error("a collective needs cells from its own communicator");
    }

    void run_what_waits() {
        const std::optional<Collective> collective = std::exchange(waiting_, std::nullopt);
        if (!collective) return;
        const Stopwatch stopwatch;
        barrier_.pass();
        run(*collective);
        barrier_.pass();
        seconds_ += stopwatch.seconds();
    }

    void run(Collective collective) const {
        const std::size_t rank = job_->rank;
        const std::size_t part = cells_.count / job_->size;
        switch (collective) {
            case Collective::all_reduce: sum(job_->share_of(cells_.count), {0, job_->size}); break;
            case Collective::reduce_scatter:
                sum({rank * part, (rank + 1) * part}, {rank, rank + 1});
                break;
            case Collective::all_gather:
                for (std::size_t other = 0; other < job_->size; ++other) {
                    fetch(other, other * part, part);
                }
                break;
            case Collective::broadcast: fetch(0, 0, cells_.count); break;
        }
    }

    void fetch(std::size_t owner, std::size_t first, std::size_t count) const {
        if (owner == job_->rank) return;
        std::copy_n(cells_.of(owner) + first, count, cells_.of(job_->rank) + first);
    }

    void sum(Job::Share cells, Job::Share receivers) const {
        for_each_part(parts_of(cells.size(), sums_at_a_time), [&](std::size_t part) {
            const std::size_t first = cells.first + part * sums_at_a_time;
            const std::size_t count = std::min(sums_at_a_time, cells.last - first);
            std::array<float, sums_at_a_time> sums;
            std::copy_n(cells_.of(0) + first, count, sums.begin());
            for (std::size_t rank = 1; rank < job_->size; ++rank) {
                const float* const addend = cells_.of(rank) + first;
                for (std::size_t i = 0; i < count; ++i) sums[i] += addend[i];
            }
            for (std::size_t rank = receivers.first; rank < receivers.last; ++rank) {
                std::copy_n(sums.begin(), count, cells_.of(rank) + first);
            }
        });
    }

    const Peers* peers_;
    const Job* job_;
    Barrier barrier_;
    std::vector<std::pair<Twins, SharedMemory>> regions_;
    std::optional<Collective> waiting_;
    Twins cells_;
    double seconds_ = 0;
};

}  // namespace

std::unique_ptr<Communicator> connect_by_shared_memory(const Peers& peers) {
    if (!peers.job().may_share_memory) return nullptr;
    auto counter = SharedMemory::among(peers, sizeof(std::uint32_t));
    if (!counter) return nullptr;
    return std::make_unique<SharedMemoryCommunicator>(peers, std::move(*counter));
}

}  // namespace berth::workloads
