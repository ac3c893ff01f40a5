// What may be tuned. Models see only points of the unit cube, with a coordinate for each parameter.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "policies/core/random.hpp"

namespace berth {

using Point = std::vector<double>;

struct Parameter {
    /// A parameter with a condition counts only while an earlier parameter has one of these values.
    struct Condition {
        std::size_t parent = 0;
        std::vector<double> values;
    };

    std::string name;
    double low = 0;
    double high = 1;
    bool is_logarithmic = false;
    bool is_whole = false;
    /// With choices, a value is an index into them, and has no order.
    std::vector<std::string> choices;
    std::optional<Condition> condition;

    [[nodiscard]] static Parameter among(std::string name, std::vector<std::string> choices);

    [[nodiscard]] double value_at(double coordinate) const;
    [[nodiscard]] double coordinate_of(double value) const;
};

struct Space {
    std::vector<Parameter> parameters;

    [[nodiscard]] std::size_t size() const { return parameters.size(); }
    [[nodiscard]] bool is_active(const Point& point, std::size_t parameter) const;

    /// The one point that stands for this point's configuration: inside the cube, with whole
    /// numbers rounded, and with the parameters that do not count in their middle.
    [[nodiscard]] Point snapped(Point point) const;

    [[nodiscard]] Point draw(Random& random) const;
};

}  // namespace berth
