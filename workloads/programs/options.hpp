#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <vector>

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

    /// From --data or --generated.
    [[nodiscard]] Dataset dataset(Split split) const;

    [[noreturn]] void reject(const std::string& name, std::string_view requirement) const;

private:
    std::map<std::string, std::string> values_;
};

}  // namespace berth::workloads
