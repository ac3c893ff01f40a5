#include "runtime/meters/choose_meters.hpp"

#include "runtime/meters/sources.hpp"

namespace berth::runtime {

std::vector<std::string> choose_meters(Sampler& sampler, const Hardware& hardware,
                                       const MeterDuty& duty, const RelaySensors& relay) {
    MeterSearch search{&hardware, &duty, &sampler, relay, BusyTime::now().cpus()};
    if (search.node_cpus.empty()) search.node_cpus = duty.held_cpus;

    for (const MeterSource& source : meter_sources) {
        if (source.is_for_every_worker || duty.is_lead()) source.add(search);
    }
    return search.warnings;
}

}  // namespace berth::runtime
