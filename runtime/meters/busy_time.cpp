#include "runtime/meters/busy_time.hpp"

#include <unistd.h>

#include <array>

#include "base/descriptor.hpp"
#include "base/text.hpp"

namespace berth::runtime {

BusyTime::BusyTime(std::string_view proc_stat) {
    // A line is: cpuN user nice system idle iowait irq softirq steal ...
    constexpr std::array<std::size_t, 5> busy_fields{1, 2, 3, 6, 7};
    const auto ticks_per_second = static_cast<double>(sysconf(_SC_CLK_TCK));
    for (const std::string_view line : split(proc_stat, "\n")) {
        if (!line.starts_with("cpu")) break;
        const auto fields = split(line);
        const auto cpu = to_integer(fields[0].substr(3));
        if (!cpu || fields.size() <= busy_fields.back()) continue;
        for (const std::size_t field : busy_fields) {
            by_cpu_[static_cast<int>(*cpu)] +=
                to_double(fields[field]).value_or(0) / ticks_per_second;
        }
    }
}

BusyTime BusyTime::now() {
    return BusyTime(read_system_file("/proc/stat").value_or(""));
}

CpuList BusyTime::cpus() const {
    CpuList cpus;
    for (const auto& [cpu, seconds] : by_cpu_) cpus.push_back(cpu);
    return cpus;
}

Seconds BusyTime::of(const CpuList& cpus) const {
    Seconds sum = 0;
    for (const int cpu : cpus) {
        if (const auto entry = by_cpu_.find(cpu); entry != by_cpu_.end()) sum += entry->second;
    }
    return sum;
}

}  // namespace berth::runtime
