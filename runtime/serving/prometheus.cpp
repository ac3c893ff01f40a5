#include <algorithm>
#include <span>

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

/// A service's metrics, family by family.
class Exposition {
public:
    explicit Exposition(const ServiceSetting& setting) : model_(label("model", setting.name)) {}

    void start(std::string_view family, std::string_view type, std::string_view help) {
        name_ = fmt::format("berth_{}", family);
        text += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name_, help, type);
    }

    void add(const std::string& labels, auto value, std::string_view suffix = "") {
        text += fmt::format("{}{}{{{}{}{}}} {}\n", name_, suffix, model_, labels.empty() ? "" : ",",
                            labels, value);
    }

    void add_histogram(const std::string& labels, const LatencyHistogram& times, Seconds sum,
                       std::span<const Seconds> limits) {
        const std::string before = labels.empty() ? "" : labels + ",";
        const auto buckets = times.buckets();
        auto next = buckets.begin();
        std::int64_t within = 0;
        for (const Seconds limit : limits) {
            for (; next != buckets.end() && next->first <= limit; ++next) within += next->second;
            add(before + label("le", fmt::format("{:g}", limit)), within, "_bucket");
        }
        add(before + label("le", "+Inf"), times.count(), "_bucket");
        add(labels, sum, "_sum");
        add(labels, times.count(), "_count");
    }

    std::string text;

private:
    std::string model_;
    std::string name_;
};

constexpr std::array token_time_limits{0.002, 0.005, 0.01, 0.02, 0.05, 0.1,  0.2,   0.5,
                                       1.0,   2.0,   5.0,  10.0, 20.0, 60.0, 180.0, 600.0};

std::vector<Seconds> duration_limits(const ServiceSetting& setting) {
    if (setting.protocol == Protocol::openai) {
        return {token_time_limits.begin(), token_time_limits.end()};
    }
    std::vector<Seconds> limits{0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 0.75, 1.0, 1.5, 2.0, 5.0, 10.0};
    for (Seconds& targets : limits) targets *= setting.rules.latency_target;
    return limits;
}

void add_tokens(Exposition& metrics, const TokenMeter& meter) {
    using Total = TokenMeter::Total;
    const auto totals = meter.totals();
    const auto labels_of = [](const TokenMeter::Group& group) {
        return label("variant", group.first) + "," + label("device", group.second);
    };
    const auto count = [&](std::string_view family, std::string_view help, auto part, auto figure) {
        metrics.start(family, "counter", help);
        for (const auto& [group, total] : totals)
            metrics.add(labels_of(group), total.*part.*figure);
    };
    const auto time = [&](std::string_view family, std::string_view help, auto times, auto sum) {
        metrics.start(family, "histogram", help);
        for (const auto& [group, total] : totals) {
            metrics.add_histogram(labels_of(group), total.timing.*times, total.timing.*sum,
                                  token_time_limits);
        }
    };
    count("prompt_tokens_total", "Tokens of the prompts that were answered.", &Total::tokens,
          &record::TokenRow::prompt_tokens);
    count("cached_tokens_total", "Prompt tokens that replicas say they had cached.", &Total::tokens,
          &record::TokenRow::cached_tokens);
    count("completion_tokens_total", "Tokens of the answers.", &Total::tokens,
          &record::TokenRow::completion_tokens);
    count("energy_joules_total", "The energy of the replicas' devices, measured or estimated.",
          &Total::cost, &TokenMeter::Cost::joules);
    count("electricity_dollars_total", "The price of the replicas' electricity.", &Total::cost,
          &TokenMeter::Cost::electricity_usd);
    count("co2_kilograms_total", "The carbon of the replicas' electricity.", &Total::cost,
          &TokenMeter::Cost::co2_kg);
    time("time_to_first_token_seconds", "From a streamed request's last byte to its first token.",
         &TokenMeter::Timing::to_first, &TokenMeter::Timing::to_first_sum);
    time("time_between_tokens_seconds", "Each stream's mean time between tokens.",
         &TokenMeter::Timing::between, &TokenMeter::Timing::between_sum);
}

}  // namespace

std::string prometheus_text(const ServiceSetting& setting, const TrafficMeter& meter,
                            const std::vector<std::size_t>& replicas,
                            const std::vector<std::size_t>& waiting) {
    const TrafficMeter::Counts totals = meter.totals();
    Exposition metrics(setting);
    const auto add_by_variant = [&](const auto& value_of) {
        for (std::size_t i = 0; i < setting.variants.size(); ++i) {
            metrics.add(label("variant", setting.variants[i]), value_of(i));
        }
    };

    metrics.start("requests_total", "counter", "Requests, by what became of them.");
    for (const record::TrafficRow& row : totals.rows) {
        for (const auto& [outcome, count] : {std::pair("on_time", row.on_time),
                                             {"late", row.answered - row.on_time},
                                             {"refused", row.refused},
                                             {"failed", row.failed},
                                             {"invalid", row.invalid},
                                             {"abandoned", row.abandoned}}) {
            metrics.add(label("variant", row.variant) + "," + label("outcome", outcome), count);
        }
    }
    if (setting.protocol == Protocol::openai) {
        add_tokens(metrics, meter.tokens);
    } else {
        metrics.start("items_total", "counter", "Rows of the requests that were answered.");
        add_by_variant([&](std::size_t i) { return totals.rows[i].items; });
    }
    metrics.start("replicas", "gauge", "Replicas that take calls.");
    add_by_variant([&](std::size_t i) { return replicas[i]; });
    metrics.start("waiting_requests", "gauge", "Requests in the queue.");
    add_by_variant([&](std::size_t i) { return waiting[i]; });
    metrics.start("request_duration_seconds", "histogram",
                  "From a request's last byte to its answer.");
    metrics.add_histogram("", totals.latencies, totals.latency_sum, duration_limits(setting));
    return std::move(metrics.text);
}

}  // namespace berth::runtime
