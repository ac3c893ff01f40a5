#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "workloads/device/device.hpp"
#include "workloads/model/dataset.hpp"
#include "workloads/programs/programs.hpp"

namespace berth::workloads {

struct Option {
    const char* name;
    const char* fallback;  ///< Null if it has no default.
    const char* help;
};

inline constexpr Option data_option{"data", nullptr,
                                    "a folder of MNIST-style IDX files, gzipped or not"};
inline constexpr Option generated_option{"generated", nullptr,
                                         "use this many generated samples instead of --data"};

inline constexpr Option precision_option{"precision", "tf32",
                                         "of a GPU's matrix products: fp32, tf32 or bf16"};
inline constexpr Option split_option{"split", "speed",
                                     "of the samples among ranks: by their speed, or even"};
inline constexpr Option transport_option{
    "transport", "auto", "between CPUs: auto, which shares memory on one node, or network"};

inline constexpr std::size_t largest_batch = 1U << 24U;

struct HelpWanted {
    std::string text;
};

/// Every option takes a value. All of these throw BadInput, and the constructor HelpWanted.
class Options {
public:
    Options(const std::vector<Option>& known, const Arguments& arguments);

    [[nodiscard]] bool has(const std::string& name) const { return values_.contains(name); }
    [[nodiscard]] const std::string& text(const std::string& name) const;
    [[nodiscard]] std::size_t count(const std::string& name, std::size_t least,
                                    std::size_t most) const;
    [[nodiscard]] std::vector<std::size_t> counts(const std::string& name, std::size_t least,
                                                  std::size_t most) const;
    [[nodiscard]] double positive_number(const std::string& name) const;

    /// The value's place among `choices`.
    [[nodiscard]] std::size_t choice(const std::string& name,
                                     const std::vector<std::string_view>& choices) const;

    [[nodiscard]] Precision precision() const;

    /// From the environment, and from --split and --transport if the program has them.
    [[nodiscard]] Job job() const;

    /// From --data or --generated.
    [[nodiscard]] Dataset dataset(Split split) const;

    [[noreturn]] void reject(const std::string& name, std::string_view requirement) const;

private:
    std::map<std::string, std::string> values_;
};

}  // namespace berth::workloads
