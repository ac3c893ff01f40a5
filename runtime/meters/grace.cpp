// NVIDIA's Grace, which has sensors of power but no counter. They are nested: "Module" is a
// superchip with its GPU, and contains "Grace", which contains "CPU", "SysIO" and
// the memory.
#include <map>

#include "runtime/devices/sysfs.hpp"
#include "runtime/meters/power_integral.hpp"
#include "runtime/meters/sources.hpp"

namespace berth::runtime {
namespace {

constexpr std::string_view grace_label = "Grace Power Socket ";
constexpr std::string_view module_label = "Module Power Socket ";

struct Sensor {
    std::string label;
    std::filesystem::path microwatts;

    [[nodiscard]] bool is_module() const { return label.starts_with(module_label); }
};

class GraceMeter final : public Meter {
public:
    explicit GraceMeter(Sensor sensor) : sensor_(std::move(sensor)) {}

    void restart(Time now) override {
        integral_ = PowerIntegral(now);
        poll(now);
    }

    [[nodiscard]] bool needs_polls() const override { return true; }

    void poll(Time now) override {
        const Answer power = number_in(sensor_.microwatts);
        if (!power.value) {
            fail(power.failure);
        } else if (*power.value <= 0) {
            fail(sensor_.microwatts.string() + " gives no power");
        } else {
            integral_.add(now, static_cast<double>(*power.value) / 1e6);
        }
    }

    void note_edge(Time now) override { integral_.hold_to_edge(now); }

    std::optional<Reading> read(const Window& window) override {
        if (!window.ends_at_edge || !integral_.hold_to_edge(window.end)) poll(window.end);
        const std::optional<Microjoules> energy = integral_.take(window.end);
        if (!energy) return std::nullopt;
        return Reading{*energy, ReadingSource::sampled};
    }

    [[nodiscard]] std::string method() const override {
        return sensor_.is_module() ? "the Grace module's power, with its GPU's, integrated"
                                   : "Grace's power readings, integrated";
    }

private:
    Sensor sensor_;
    PowerIntegral integral_;
};

}  // namespace

void add_grace_meters(MeterSearch& search) {
    if (search.has_processors) return;
    const bool has_nvml = !search.hardware->gpus.lacks_nvml || search.duty->others_read_gpus;
    std::map<std::string, Sensor> by_socket;
    for (const auto& hwmon : entries_of(search.hardware->sysfs_root / "class/hwmon", "hwmon")) {
        for (const std::filesystem::path& folder : {hwmon / "device", hwmon}) {
            const Sensor sensor{text_in(folder / "power1_oem_info"), folder / "power1_average"};
            if (sensor.label.starts_with(grace_label)) {
                by_socket.try_emplace(sensor.label.substr(grace_label.size()), sensor);
            } else if (sensor.is_module() && !has_nvml) {
                by_socket[sensor.label.substr(module_label.size())] = sensor;
            }
        }
    }
    for (const auto& [socket, sensor] : by_socket) {
        search.sampler->add(std::make_unique<GraceMeter>(sensor),
                            search.row(record::MeterKind::cpu, sensor.label), search.node_cpus);
        search.has_processors = search.has_memory = true;
    }
}

}  // namespace berth::runtime
