#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "policies/serving/histogram.hpp"
#include "policies/serving/traffic.hpp"
#include "record/rows/service_rows.hpp"
#include "runtime/serving/setting.hpp"
#include "runtime/serving/token_meter.hpp"

namespace berth::runtime {

/// Counts what becomes of requests. Any thread may use it.
class TrafficMeter {
public:
    /// The setting must outlive the meter.
    explicit TrafficMeter(const ServiceSetting& setting);

    void note_arrival(std::size_t items, AskedVariant by_name = std::nullopt);

    /// `judged` is the time that is held to the target, if that is not the whole latency.
    void note_answer(std::size_t variant, std::size_t items, Seconds latency,
                     std::optional<Seconds> judged = std::nullopt);
    void note_error(std::optional<std::size_t> variant, wire::Status status);

    /// A client that has waited past the target for its first token has been failed.
    void note_leaving(std::size_t variant, Seconds waited_in_vain);

    struct Counts {
        /// One row for each variant, and a last one for the requests that no variant took.
        std::vector<record::TrafficRow> rows;
        LatencyHistogram latencies;
        Seconds latency_sum = 0;
        std::int64_t arrivals = 0;
        std::vector<std::int64_t> by_name;  ///< Of the arrivals, those that asked for each variant.
        std::map<std::size_t, std::int64_t> sizes;

        [[nodiscard]] std::int64_t missed() const;

        /// Until there has been a request, all are taken to have one item.
        [[nodiscard]] SizeMix size_mix() const;
    };

    [[nodiscard]] Counts totals() const;

    /// The counts since the last call.
    [[nodiscard]] Counts take_window();

    TokenMeter tokens;

private:
    void count(const auto& add);

    const ServiceSetting* setting_;
    Counts blank_;
    mutable std::mutex mutex_;
    Counts totals_;
    Counts window_;
};

/// The metrics in Prometheus's text format. `replicas` and `waiting` have a count for each variant.
[[nodiscard]] std::string prometheus_text(const ServiceSetting& setting, const TrafficMeter& meter,
                                          const std::vector<std::size_t>& replicas,
                                          const std::vector<std::size_t>& waiting);

}  // namespace berth::runtime
