#include <fmt/format.h>

#include "runtime/serving/traffic_meter.hpp"

namespace berth::runtime {
namespace {

/// Line breaks need no escaping, since no name has one.
std::string label(std::string_view key, std::string_view value) {
    std::string text = fmt::format("{}=\"", key);
    for (const char letter : value) {
        if (letter == '"' || letter == '\\') text += '\\';
        text += letter;
    }
    return text + '"';
}

}  // namespace

std::string prometheus_text(const ServiceSetting& setting, const TrafficMeter::Counts& totals,
                            const std::vector<std::size_t>& replicas,
                            const std::vector<std::size_t>& waiting) {
    std::string text;
    std::string name;
    const auto start = [&](std::string_view family, std::string_view type, std::string_view help) {
        name = fmt::format("berth_{}", family);
        text += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name, help, type);
    };
    const auto add = [&](std::string_view suffix, const std::string& labels, auto value) {
        text += fmt::format("{}{}{{{}{}{}}} {}\n", name, suffix, label("model", setting.name),
                            labels.empty() ? "" : ",", labels, value);
    };
    const auto add_by_variant = [&](const auto& value_of) {
        for (std::size_t i = 0; i < setting.variants.size(); ++i) {
            add("", label("variant", setting.variants[i]), value_of(i));
        }
    };

    start("requests_total", "counter", "Requests, by what became of them.");
    for (const record::TrafficRow& row : totals.rows) {
        for (const auto& [outcome, count] : {std::pair("on_time", row.on_time),
                                             {"late", row.answered - row.on_time},
                                             {"refused", row.refused},
                                             {"failed", row.failed},
                                             {"invalid", row.invalid}}) {
            add("", label("variant", row.variant) + "," + label("outcome", outcome), count);
        }
    }
    start("items_total", "counter", "Rows of the requests that were answered.");
    add_by_variant([&](std::size_t i) { return totals.rows[i].items; });
    start("replicas", "gauge", "Replicas that take calls.");
    add_by_variant([&](std::size_t i) { return replicas[i]; });
    start("waiting_requests", "gauge", "Requests in the queue.");
    add_by_variant([&](std::size_t i) { return waiting[i]; });

    start("request_duration_seconds", "histogram", "From a request's last byte to its answer.");
    const auto buckets = totals.latencies.buckets();
    auto next = buckets.begin();
    std::int64_t within = 0;
    for (const double targets : {0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 0.75, 1.0, 1.5, 2.0, 5.0, 10.0}) {
        const Seconds limit = targets * setting.rules.latency_target;
        for (; next != buckets.end() && next->first <= limit; ++next) within += next->second;
        add("_bucket", label("le", fmt::format("{:g}", limit)), within);
    }
    add("_bucket", label("le", "+Inf"), totals.latencies.count());
    add("_sum", "", totals.latency_sum);
    add("_count", "", totals.latencies.count());
    return text;
}

}  // namespace berth::runtime
