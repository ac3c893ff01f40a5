// berth's searches for a pool. Each starts from the best pool of a single type, which bounds the
// rest, and simulates only those that no bound rules out.
#include <algorithm>
#include <numeric>
#include <queue>

#include "policies/sizing/market.hpp"

namespace berth {
namespace {

constexpr std::size_t most_listed = 200'000;

/// A search that has done this much work, in weighings, returns what it has.
constexpr std::size_t most_effort = 4'000'000'000;
constexpr std::size_t effort_of_a_programme = 50'000;

/// Capacities that differ by less are equal, within a trial's noise.
constexpr double least_gain = 0.005;

class Search {
public:
    explicit Search(const Market& market) : market_(&market), test_(market.test) {
        test_.effort = &effort_;
        for (const InstanceType& type : market.types) {
            item_bounds_.push_back(static_cast<double>(type.replicas) *
                                   item_bound(*type.model, market.test.sizes, market.test.rules));
        }
    }
    Search(const Search&) = delete;
    Search& operator=(const Search&) = delete;

    /// Quick, and never below the market's own bound.
    [[nodiscard]] double loose_bound(const Counts& counts) const {
        return std::inner_product(
            counts.begin(), counts.end(), item_bounds_.begin(), 0.0, std::plus{},
            [](std::size_t count, double bound) { return static_cast<double>(count) * bound; });
    }

    [[nodiscard]] double tight_bound(const Counts& counts) {
        if (!market_->test.rules.merges_and_splits()) effort_ += effort_of_a_programme;
        return market_->bound_of(counts);
    }

    [[nodiscard]] Counts only(std::size_t type, std::size_t count) const {
        Counts counts(market_->types.size());
        counts[type] = count;
        return counts;
    }

    /// If the pool passes, it is the best so far.
    bool try_out(const Counts& counts, double rate) {
        if (loose_bound(counts) < rate || tight_bound(counts) < rate) return false;
        ++sizing.trials;
        if (!test_.passes(market_->replicas_in(counts), rate)) return false;
        sizing.pool = counts;
        sizing.trials_to_pool = sizing.trials;
        return true;
    }

    [[nodiscard]] double capacity_of(const Counts& counts, double known_to_pass) {
        return test_.capacity(market_->replicas_in(counts), market_->bound_of(counts),
                              known_to_pass, least_gain);
    }

    [[nodiscard]] bool is_spent() const { return effort_ > most_effort; }
    [[nodiscard]] double best_price() const {
        return sizing.pool ? market_->price_of(*sizing.pool) : never;
    }

    Sizing sizing;

private:
    const Market* market_;
    LoadTest test_;
    std::vector<double> item_bounds_;
    std::size_t effort_ = 0;
};

/// By steps that double from the least count that the bound allows, and then by bisection.
void try_one_type(Search& search, std::size_t type, const InstanceType& instance, double rate) {
    const auto most = static_cast<std::size_t>(std::min(
        static_cast<double>(instance.most), search.best_price() / instance.usd_per_hour - 1e-9));
    const double each = search.loose_bound(search.only(type, 1));
    if (each * static_cast<double>(most) < rate) return;
    auto fails = static_cast<std::size_t>(std::ceil(rate / each)) - 1;
    std::size_t passes = most + 1;
    for (std::size_t step = 1; fails + 1 < passes && !(search.is_spent() && search.sizing.pool);
         step *= 2) {
        const std::size_t count =
            passes > most ? std::min(most, fails + step) : (fails + passes) / 2;
        (search.try_out(search.only(type, count), rate) ? passes : fails) = count;
    }
}

}  // namespace

Sizing cheapest_pool(const Market& market, double rate) {
    Search search(market);
    std::vector<std::size_t> types(market.types.size());
    std::iota(types.begin(), types.end(), 0);
    std::ranges::stable_sort(types, std::greater{}, [&](std::size_t type) {
        return search.loose_bound(search.only(type, 1)) / market.types[type].usd_per_hour;
    });
    for (const std::size_t type : types) try_one_type(search, type, market.types[type], rate);

    Counts all;
    for (const InstanceType& type : market.types) all.push_back(type.most);
    if (!search.sizing.pool && market.bound_of(all) < rate) return {.is_exhaustive = true};

    const Market::Listing listing = market.pools_within(search.best_price() - 1e-6, most_listed);
    for (const Counts& counts : listing.pools) {
        if (search.is_spent() || search.try_out(counts, rate)) break;
    }
    search.sizing.is_exhaustive = listing.is_complete && !search.is_spent();
    return search.sizing;
}

Sizing strongest_pool(const Market& market, double usd_per_hour) {
    Search search(market);
    double best = 0;
    const auto challenge = [&](const Counts& counts) {
        constexpr double least_share = 0.01;
        const double rate =
            best > 0 ? best * (1 + least_gain) : least_share * market.bound_of(counts);
        if (rate == 0 || !search.try_out(counts, rate)) return;
        best = search.capacity_of(counts, rate);
    };

    const Market::Listing listing = market.pools_within(usd_per_hour, most_listed);
    // The loose bounds give the order until a pool comes first; it then goes back with its own.
    std::priority_queue<std::tuple<double, bool, const Counts*>> hopes;
    for (const Counts& counts : listing.pools) {
        hopes.emplace(search.loose_bound(counts), market.test.rules.merges_and_splits(), &counts);
    }
    for (std::size_t type = 0; type < market.types.size(); ++type) {
        const InstanceType& instance = market.types[type];
        const auto count = static_cast<std::size_t>(std::min(
            static_cast<double>(instance.most), usd_per_hour / instance.usd_per_hour + 1e-9));
        if (count > 0) challenge(search.only(type, count));
    }
    while (!hopes.empty() && !search.is_spent()) {
        const auto [bound, is_tight, counts] = hopes.top();
        hopes.pop();
        if (bound <= best * (1 + least_gain)) break;
        if (is_tight) {
            challenge(*counts);
        } else {
            hopes.emplace(search.tight_bound(*counts), true, counts);
        }
    }
    search.sizing.is_exhaustive = listing.is_complete && !search.is_spent();
    return search.sizing;
}

}  // namespace berth
