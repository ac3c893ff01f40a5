// The options with which `size` and the simulations of a service describe it. Each of them may name
// a service's folder instead of the tables that it left there.
#pragma once

#include "launcher/commands/command_line.hpp"
#include "launcher/config/serving_tables.hpp"
#include "policies/sizing/market.hpp"

namespace berth::launcher {

inline constexpr double highest_rate = 1e7;

inline constexpr Option model_option{"model", "M", "the table's model (default: its only one)"};
inline constexpr Option types_option{
    "types", "A,B,C", "its instance types, in the order that fcfs prefers them (default: all)"};

/// A command's own options, and then those that the serving commands share.
[[nodiscard]] std::vector<Option> with_serving_options(std::vector<Option> options);

/// The option's file, or else the one of that name in the folder. Throws UsageError, as do the
/// rest.
[[nodiscard]] std::filesystem::path table_path(const CommandLine& line, const std::string& option,
                                               const std::filesystem::path& in_a_run);

[[nodiscard]] LatencyTable latencies_in(const CommandLine& line);

/// The load test that the options ask for, with berth's own dispatch and order.
[[nodiscard]] LoadTest load_test_in(const CommandLine& line, const LatencyTable& table);

/// The instance types that the options name, without prices or limits.
[[nodiscard]] std::vector<InstanceType> types_in(const CommandLine& line,
                                                 const LatencyTable& table);

/// One for each type.
[[nodiscard]] Counts counts_in(const CommandLine& line, const std::string& option,
                               const std::vector<InstanceType>& types);

}  // namespace berth::launcher
