// The tables that describe a service: those that `berth serve` measures, or any like them. Whatever
// reads one throws InputError.
#pragma once

#include <filesystem>
#include <map>
#include <optional>

#include "base/suggest.hpp"
#include "policies/mixing/catalogue.hpp"
#include "policies/serving/traffic.hpp"

namespace berth::launcher {

/// model, instance, batch, samples_ms or mean_ms, and perhaps independent_rows.
class LatencyTable {
public:
    explicit LatencyTable(const std::filesystem::path& path);

    /// In the file's order.
    [[nodiscard]] Words models() const;
    [[nodiscard]] Words instances_of(std::string_view model) const;

    /// Names match whatever their case.
    [[nodiscard]] SharedLatencyModel at(std::string_view model, std::string_view instance) const;

    /// Unless some row has a 0 for it.
    [[nodiscard]] bool has_independent_rows() const { return has_independent_rows_; }

private:
    struct Entry {
        std::string model;
        std::string instance;
        std::map<std::size_t, std::vector<Seconds>> samples;  ///< By batch.
    };

    std::string file_;
    std::vector<Entry> entries_;
    bool has_independent_rows_ = true;
};

struct InstancePrice {
    double usd_per_hour = 0;
    std::size_t replicas = 1;  ///< How many replicas one instance holds.

    friend bool operator==(const InstancePrice&, const InstancePrice&) = default;
};

/// instance, usd_per_hour, and perhaps replicas. The names are in lower case.
[[nodiscard]] std::map<std::string, InstancePrice> read_instance_prices(
    const std::filesystem::path& path);

/// batch and probability, and perhaps a suite to choose from.
[[nodiscard]] SizeMix read_batches(const std::filesystem::path& path,
                                   const std::optional<std::string>& suite);

/// arrival_s, and perhaps batch. The result is in order, and starts at 0.
[[nodiscard]] std::vector<Arrival> read_arrivals(const std::filesystem::path& path);

/// A row for each way of filling a device with replicas of a variant.
struct Layouts {
    std::vector<std::string> variants;
    std::vector<std::string> devices;
    Catalogue catalogue;
};
[[nodiscard]] Layouts read_layouts(const std::filesystem::path& path,
                                   const LatencyTable& latencies);

}  // namespace berth::launcher
