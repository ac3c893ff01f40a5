// HPE Cray's counters under /sys/cray/pm_counters, which anyone may read. Each file holds a line
// like "1234 J 5678 us". `energy` is the whole node's, and the others are parts of it.
#include <map>

#include <fmt/format.h>

#include "runtime/devices/sysfs.hpp"
#include "runtime/meters/counter_meter.hpp"
#include "runtime/meters/sources.hpp"

namespace berth::runtime {
namespace {

constexpr Seconds scan_period = 0.1;
constexpr int most_tries = 3;

using Names = std::vector<std::string>;

/// The node's counters as they stood after one scan of the hardware, shared by its meters.
class Scan {
public:
    explicit Scan(std::filesystem::path folder) : folder_(std::move(folder)) {}

    /// The counters of a part that can be read: "cpu_energy", or else "cpu0_energy" and so on.
    [[nodiscard]] Names counters_of(const std::string& part) const {
        if (has(part + "_energy")) return {part + "_energy"};
        Names names;
        for (const std::filesystem::path& file : entries_of(folder_, part)) {
            const std::string name = file.filename();
            if (name.ends_with("_energy") && has(name)) names.push_back(name);
        }
        return names;
    }

    [[nodiscard]] bool has(const std::string& name) const {
        return number_in(folder_ / name).value.has_value();
    }

    void watch(const std::string& name) { joules_.try_emplace(name); }

    [[nodiscard]] const Answer& joules(const std::string& name, Time now) {
        if (std::exchange(taken_, now) != now) take();
        return joules_.at(name);
    }

    /// Changes when the counters start again.
    [[nodiscard]] const std::string& startup() const { return startup_; }

private:
    /// `freshness` moves with each scan, so if it has not, the counters are all from the same one.
    void take() {
        for (int tries = 0; tries < most_tries; ++tries) {
            const std::string freshness = text_in(folder_ / "freshness");
            for (auto& [name, joules] : joules_) joules = number_in(folder_ / name);
            if (std::string read = text_in(folder_ / "startup"); !read.empty()) {
                startup_ = std::move(read);
            }
            if (text_in(folder_ / "freshness") == freshness) return;
        }
        for (auto& [name, joules] : joules_) joules = {.failure = "it changes while it is read"};
    }

    std::filesystem::path folder_;
    std::map<std::string, Answer> joules_;
    std::string startup_;
    Time taken_ = -never;
};

/// A meter of one counter, minus some counters that it contains.
class CrayMeter final : public CounterMeter {
public:
    CrayMeter(std::shared_ptr<Scan> scan, const std::string& name, const Names& less = {})
        : scan_(std::move(scan)), signs_{{name, 1}} {
        for (const std::string& part : less) signs_[part] = -1;
        for (const auto& [counter, sign] : signs_) scan_->watch(counter);
    }

    [[nodiscard]] std::string method() const override { return "Cray's pm_counters"; }
    [[nodiscard]] Seconds resolution() const override { return scan_period; }

private:
    Answer count(Time now) override {
        std::int64_t joules = 0;
        for (const auto& [name, sign] : signs_) {
            const Answer& answer = scan_->joules(name, now);
            if (!answer.value) return answer;
            joules += sign * *answer.value;
        }
        earlier_startup_ = std::exchange(startup_, scan_->startup());
        return {.value = joules * 1'000'000};
    }

    std::optional<Microjoules> between(Microjoules before, Microjoules after,
                                       Seconds /*apart*/) override {
        if (after >= before && startup_ == earlier_startup_) return after - before;
        fail("its counter started again");
        return std::nullopt;
    }

    std::shared_ptr<Scan> scan_;
    std::map<std::string, int> signs_;
    std::string startup_;
    std::string earlier_startup_;
};

void add_whole_node(MeterSearch& search, const std::shared_ptr<Scan>& scan) {
    // Other workers' GPU readings cannot be subtracted here, so Cray's own GPU counters are.
    const bool gpus_stay_in = !search.duty->others_read_gpus;
    const Names accelerators = gpus_stay_in ? Names{} : scan->counters_of("accel");
    if (!gpus_stay_in && accelerators.empty()) {
        search.warnings.push_back(
            fmt::format("{}: no one worker sees all the GPUs, so they cannot be told from the rest "
                        "of the node, "
                        "which is not counted; ask the batch system for GPUs by node",
                        search.hardware->inventory.node));
        return;
    }
    search.sampler->add_whole_node(std::make_unique<CrayMeter>(scan, "energy", accelerators),
                                   search.row(record::MeterKind::rest, "rest of node"),
                                   search.node_cpus, gpus_stay_in);
    search.has_whole_node = true;
}

}  // namespace

void add_cray_meters(MeterSearch& search) {
    const auto scan = std::make_shared<Scan>(search.hardware->sysfs_root / "cray/pm_counters");
    if (!search.duty->is_lead()) {
        // The lead counts the processors, so this worker's GPUs must not.
        search.has_processors = !scan->counters_of("cpu").empty();
        return;
    }
    const auto add_part = [&](const std::string& part, record::MeterKind kind, bool& is_metered) {
        if (is_metered) return;
        for (const std::string& name : scan->counters_of(part)) {
            search.sampler->add(std::make_unique<CrayMeter>(scan, name), search.row(kind, name),
                                search.node_cpus);
            is_metered = true;
        }
    };
    add_part("cpu", record::MeterKind::cpu, search.has_processors);
    add_part("memory", record::MeterKind::dram, search.has_memory);
    if (scan->has("energy")) add_whole_node(search, scan);
}

}  // namespace berth::runtime
