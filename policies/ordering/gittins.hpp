#pragma once

#include <vector>

namespace berth {

/// The Gittins rank of a job whose size S is known only by its distribution:
///     rank(age) = min over b > age of  E[min(S, b) - age | S > age] / P(S <= b | S > age)
/// It is the least service that can be spent for each completion. Serving the lowest rank first
/// gives the least mean response time on one server.
class GittinsRank {
public:
    struct Atom {
        double size;
        double weight;
        double reward = 1;  ///< What a completion at this size is worth.
    };

    /// The sizes must rise, and the weights must not be negative.
    explicit GittinsRank(const std::vector<Atom>& atoms);

    /// Past the largest size nothing is known, and the rank is the age.
    [[nodiscard]] double at(double age) const;

private:
    /// The expected service and the weight of completions when every job is cut off at `size`.
    /// 1 / rank is the steepest slope to a later point, which is an edge of their upper hull.
    struct Point {
        double size = 0;
        double service = 0;
        double completed = 0;
        double beyond = 0;
        std::size_t next_on_hull = 0;
    };

    [[nodiscard]] std::size_t steepest_from(const Point& from, std::size_t first_later) const;

    std::vector<Point> points_;
};

}  // namespace berth
