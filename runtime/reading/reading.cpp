#include "runtime/reading/reading.hpp"

#include <algorithm>
#include <cmath>

#include "base/text.hpp"

namespace berth::runtime {
namespace {

/// Whether a value of that name says where, when or with what the script ran.
bool is_circumstance(std::string_view typed, double value) {
    static const Words last_words =
        split("port pid ppid uid gid rank id version errno lineno date timestamp commit hash sha");
    static const Words names = split(
        "world_size v_num hp_metric line gpu device cuda cudnn nccl python torch pytorch "
        "tensorflow "
        "address addr host node year level");
    constexpr double first_epoch_time = 1e9;
    const std::string name = lower_case(typed);
    const std::string_view last_word = std::string_view(name).substr(name.find_last_of("_./-") + 1);
    const bool is_moment = last_word.ends_with("time") || last_word == "ts" || last_word == "at";
    if (is_listed(name, names) || (is_moment && value >= first_epoch_time)) return true;
    const bool is_whole = value == std::floor(value);
    const bool is_variable =
        is_whole && is_among('_', typed) &&
        std::ranges::none_of(typed, [](char c) { return c >= 'a' && c <= 'z'; });
    // A "mean_rank" of 3.5 and an "acc_id" are results.
    const bool says_which = is_listed(last_word, last_words) && (is_whole || last_word != "rank");
    return (is_variable || says_which) && !record::is_named_like_a_result(name);
}

}  // namespace

std::string as_metric_name(std::string_view text) {
    std::string name = on_one_line(text.substr(0, longest_metric_name));
    std::ranges::replace_if(name, [](char letter) { return is_among(letter, " ="); }, '_');
    return name;
}

bool names_step(std::string_view name) {
    static const Words names = split("step global_step _step iter iteration");
    return is_listed(lower_case(name), names);
}

bool names_epoch(std::string_view name) {
    // The second is the Trainer's in TensorBoard.
    static const Words names = split("epoch train/epoch");
    return is_listed(lower_case(name), names);
}

void Values::add(std::string_view name, double value) {
    const bool is_amount = value >= 0 && value <= highest_step;
    if (names_step(name)) {
        if (is_amount && value == std::floor(value)) step = static_cast<std::int64_t>(value);
        return;
    }
    if (names_epoch(name)) {
        if (!is_amount) return;
        epoch = value;
        name = "epoch";
    }
    if (name.empty() || is_circumstance(name, value)) return;
    if (metrics.size() < most_values_in_a_reading) metrics.push_back({as_metric_name(name), value});
}

void Findings::add(Values reading, std::optional<Time> time) {
    if (reading.metrics.empty()) return;
    // A script may count steps for one metric and epochs for another, both under the name of step.
    const auto other = std::ranges::find_if(
        reading.metrics, [](const Metric& metric) { return metric.name != "epoch"; });
    if (reading.step && other != reading.metrics.end()) {
        counts.push_back({Count::Kind::step, other->name, *reading.step, time});
    } else if (reading.epoch) {
        counts.push_back({Count::Kind::epoch, "", static_cast<std::int64_t>(*reading.epoch), time});
    }
    readings.push_back(std::move(reading));
}

}  // namespace berth::runtime
