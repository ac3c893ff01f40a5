#include "policies/ordering/gittins.hpp"

#include <algorithm>

namespace berth {

GittinsRank::GittinsRank(const std::vector<Atom>& atoms) : points_(1) {
    for (const Atom& atom : atoms) points_.front().beyond += atom.weight;
    for (const Atom& atom : atoms) {
        const Point last = points_.back();
        if (atom.weight == 0) continue;
        points_.push_back({atom.size, last.service + last.beyond * (atom.size - last.size),
                           last.completed + atom.weight * atom.reward,
                           std::max(0.0, last.beyond - atom.weight)});
    }
    for (std::size_t i = points_.size() - 1; i-- > 0;) {
        points_[i].next_on_hull = steepest_from(points_[i], i + 1);
    }
}

std::size_t GittinsRank::steepest_from(const Point& from, std::size_t first_later) const {
    const auto slope = [&](std::size_t to) {
        return (points_[to].completed - from.completed) / (points_[to].service - from.service);
    };
    std::size_t best = first_later;
    while (points_[best].next_on_hull != 0 && slope(points_[best].next_on_hull) >= slope(best)) {
        best = points_[best].next_on_hull;
    }
    return best;
}

double GittinsRank::at(double age) const {
    const auto later = std::ranges::upper_bound(points_, age, {}, &Point::size);
    if (later == points_.end()) return age;
    Point here = *(later - 1);
    here.service += here.beyond * (age - here.size);
    const Point& stop =
        points_[steepest_from(here, static_cast<std::size_t>(later - points_.begin()))];
    return (stop.service - here.service) / (stop.completed - here.completed);
}

}  // namespace berth
