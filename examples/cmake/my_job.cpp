// Reports its steps to berth, and in each asks the policies for a job's Gittins rank.
#include <string>
#include <vector>

#include "policies/ordering/gittins.hpp"
#include "workloads/client/job.hpp"

int main() {
    const std::vector<berth::GittinsRank::Atom> sizes{{1, 0.5}, {4, 0.5}};
    const berth::GittinsRank rank(sizes);
    berth::workloads::Reporter reporter;
    berth::workloads::catch_stop_signal();

    for (std::size_t step = 0; step < 3 && !berth::workloads::is_asked_to_stop(); ++step) {
        const berth::workloads::Stopwatch stopwatch;
        const double value = rank.at(static_cast<double>(step));
        reporter.step({step, stopwatch.seconds()}, "rank=" + std::to_string(value));
    }
}
