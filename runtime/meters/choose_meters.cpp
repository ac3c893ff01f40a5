#include "runtime/meters/choose_meters.hpp"

#include "runtime/meters/sources.hpp"

namespace berth {

std::vector<std::string> choose_meters(Sampler& sampler, const Hardware& hardware,
                                       const MeterDuty& duty) {
    MeterSearch search{&hardware, &duty, &sampler, BusyTime::now().cpus()};
    if (search.node_cpus.empty()) search.node_cpus = duty.held_cpus;

    // Where two could meter the same part, the earlier does.
    if (duty.is_lead()) {
        add_meters<"cray">(search);
        add_meters<"grace">(search);
        add_meters<"rapl">(search);
        add_meters<"amd">(search);
        add_meters<"cpu_estimate">(search);
    }
    add_meters<"nvidia">(search);
    return search.warnings;
}

}  // namespace berth
