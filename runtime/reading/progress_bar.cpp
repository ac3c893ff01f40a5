#include "runtime/reading/progress_bar.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "runtime/jobs/report_line.hpp"

namespace berth::runtime {
namespace {

std::string_view view_of(const re2::StringPiece& piece) {
    return {piece.data(), piece.size()};
}

std::optional<std::int64_t> count_in(const re2::StringPiece& piece) {
    const std::optional<long long> count = to_integer(view_of(piece));
    return count && static_cast<double>(*count) <= highest_step ? count : std::nullopt;
}

std::optional<Seconds> if_positive(std::optional<double> seconds) {
    return seconds && std::isnormal(*seconds) && *seconds > 0 ? seconds : std::nullopt;
}

bool is_label_of_aside(std::string_view label) {
    static const Words starts =
        split("load download fetch writ sav map filter generating extract sanity val test eval");
    const std::string lower = lower_case(trim(label));
    return std::ranges::any_of(starts, [&](auto start) { return lower.starts_with(start); });
}

/// As in "Epoch 3:  38%|███▊      | 3/8 [00:01<00:02,  2.95it/s, loss=0.63]" and
/// "12it [00:30,  2.50s/it]". The counts of a bar of bytes, such as "1.2M/5.0M", are no numbers.
std::optional<ProgressBar> tqdm_bar_in(std::string_view line) {
    static const RE2 shape(
        R"((.*?):? *(?:(?:\d+%)?\|[^|]*\| *)?([\d.]+)[a-zA-Z]*(?:/([\d.?]+[a-zA-Z]?))? )"
        R"(\[[\d:]+(?:<[\d:?]+)?, *([\d.?]+)([^,\]]*)(?:, *([^\]]*))?\](.*))",
        RE2::Latin1);
    re2::StringPiece label;
    re2::StringPiece count;
    re2::StringPiece total;
    re2::StringPiece rate;
    re2::StringPiece unit;
    re2::StringPiece postfix;
    re2::StringPiece printed;
    if (!RE2::FullMatch({line.data(), line.size()}, shape, &label, &count, &total, &rate, &unit,
                        &postfix, &printed)) {
        return std::nullopt;
    }
    const std::optional<double> number = to_double(view_of(rate));
    const bool is_per_second = !view_of(unit).starts_with("s/");
    return ProgressBar{
        .label = view_of(label),
        .count = count_in(count).value_or(0),
        .total = count_in(total),
        .step_seconds = if_positive(number && is_per_second ? 1 / *number : number),
        .postfix = view_of(postfix),
        .printed = view_of(printed),
        .is_aside = is_label_of_aside(view_of(label)) || view_of(unit).ends_with("B/s")};
}

/// As in "10/10 ━━━━━━━━━━ 1s 5ms/step - loss: 0.5", "3/10 [===>......] - ETA: 2s - loss: 0.5" and
/// "10/10 - 1s - 5ms/step - loss: 0.5".
std::optional<ProgressBar> keras_bar_in(std::string_view line) {
    static const RE2 shape(R"( *(\d+)/(\d+|Unknown) .*?(?:(\d+)(s|ms|us)/step|ETA: [\d:]+s?).*)",
                           RE2::Latin1);
    re2::StringPiece count;
    re2::StringPiece total;
    re2::StringPiece time;
    std::string unit;
    if (!RE2::FullMatch({line.data(), line.size()}, shape, &count, &total, &time, &unit)) {
        return std::nullopt;
    }
    ProgressBar bar{.count = count_in(count).value_or(0), .total = count_in(total)};
    const double per_second = unit == "us" ? 1e6 : 1e3;
    bar.step_seconds =
        if_positive(to_double(view_of(time)).value_or(0) / (unit == "s" ? 1 : per_second));
    // Until the epoch's end, the values are running means.
    if (bar.count == bar.total) bar.printed = line;
    return bar;
}

}  // namespace

std::optional<ProgressBar> progress_bar_in(std::string_view line) {
    // Matching costs ten times as much as these searches.
    const auto has = [&](std::string_view part) {
        return line.find(part) != std::string_view::npos;
    };
    if (!is_among('/', line)) return std::nullopt;
    if (has(" [") && (has("/s") || has("s/"))) {
        if (auto bar = tqdm_bar_in(line)) return bar;
    }
    return has("s/step") || has("ETA: ") ? keras_bar_in(line) : std::nullopt;
}

}  // namespace berth::runtime
