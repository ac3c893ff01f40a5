#include "policies/simulation/study_simulator.hpp"

#include <algorithm>
#include <cmath>

#include "policies/core/statistics.hpp"

namespace berth {
namespace {

/// The finite ones, in order.
std::vector<double> results_of(const TrialTable& table) {
    std::vector<double> results;
    for (const TrialTable::Row& row : table.rows) {
        if (std::isfinite(row.losses.back())) results.push_back(row.losses.back());
    }
    std::ranges::sort(results);
    return results;
}

class StudySimulator {
public:
    StudySimulator(const SimulatedStudy& setting, const TrialTable& table)
        : setting_(setting),
          table_(table),
          study_(setting.rules),
          searcher_(table.space, setting.method, setting.seed),
          random_(setting.seed) {}

    StudyOutcome run() {
        std::optional<Ending> ending;
        while (!(ending = fill_slots())) advance();
        const auto best = study_.best();
        return {best ? study_.trials()[*best].loss() : std::nullopt,
                std::min(study_.spent(), setting_.rules.budget), study_.trials().size(), *ending};
    }

private:
    struct Run {
        const TrialTable::Row* row = nullptr;
        std::size_t steps = 0;
        double left_of_step = 0;

        [[nodiscard]] double step_cost() const {
            return row->cost / static_cast<double>(row->losses.size());
        }
    };

    std::optional<Ending> fill_slots() {
        while (running_.size() < setting_.parallel) {
            Study::Move move = study_.next();
            const TrialTable::Row* drawn = nullptr;
            if (const auto* question = std::get_if<Question>(&move)) {
                if (setting_.method == SearchMethod::random) {
                    drawn = &table_.rows[random_.below(table_.rows.size())];
                }
                move = study_.weigh(drawn != nullptr ? Suggestion{{}, drawn->point}
                                                     : searcher_.suggest(*question));
            }
            if (const auto* ending = std::get_if<Ending>(&move)) return *ending;
            if (const auto* start = std::get_if<Study::Start>(&move)) {
                runs_.add({drawn != nullptr ? drawn : &table_.nearest(start->point)});
                running_.push_back(study_.start(start->point));
            } else if (const auto* resume = std::get_if<Study::Resume>(&move)) {
                study_.enter(running_.emplace_back(resume->trial), TrialState::running);
                if (!setting_.rules.can_pause) {
                    study_.start_afresh(resume->trial);
                    runs_[resume->trial].steps = 0;
                }
            } else {
                break;
            }
            runs_[running_.back()].left_of_step = runs_[running_.back()].step_cost();
        }
        return study_.must_end();
    }

    /// To the next end of a step. One that ends past the budget does not count.
    void advance() {
        const TrialId next =
            std::ranges::min(running_, {}, [&](TrialId id) { return runs_[id].left_of_step; });
        const double cost = runs_[next].left_of_step;
        for (const TrialId id : running_) {
            runs_[id].left_of_step -= cost;
            study_.charge(id, cost);
        }
        if (study_.must_end()) return;

        Run& run = runs_[next];
        const double loss = run.row->losses[run.steps++];
        run.left_of_step = run.step_cost();
        study_.report(next, {static_cast<double>(run.steps), loss});
        const auto has_left = [&](TrialId id) {
            return study_.trials()[id].state != TrialState::running;
        };
        if (!has_left(next) && run.steps == run.row->losses.size()) {
            study_.enter(next, TrialState::finished);
        }
        study_.make_sure_of_one();
        std::erase_if(running_, has_left);
    }

    const SimulatedStudy& setting_;
    const TrialTable& table_;
    Study study_;
    Searcher searcher_;
    Random random_;
    IdVector<TrialId, Run> runs_;
    std::vector<TrialId> running_;
};

}  // namespace

const TrialTable::Row& TrialTable::nearest(const Point& point) const {
    const Row* nearest = &rows.front();
    double least = unlimited;
    for (const Row& row : rows) {
        double squares = 0;
        for (std::size_t i = 0; i < point.size(); ++i) {
            const double gap = row.point[i] - point[i];
            squares += space.parameters[i].choices.empty() || gap == 0 ? gap * gap : 1;
        }
        if (squares >= least) continue;
        least = squares;
        nearest = &row;
    }
    return *nearest;
}

double TrialTable::mean_cost() const {
    std::vector<double> costs;
    costs.reserve(rows.size());
    for (const Row& row : rows) costs.push_back(row.cost);
    return mean(costs);
}

double TrialTable::loss_scale() const {
    const std::vector<double> results = results_of(*this);
    if (results.empty()) return 0;
    const auto at = [&](std::size_t place) { return results[std::min(place, results.size() - 1)]; };
    return std::midpoint(at((rows.size() - 1) / 2), at(rows.size() / 2)) - results.front();
}

double TrialTable::regret(std::optional<double> loss) const {
    const std::vector<double> results = results_of(*this);
    return (loss.value_or(results.back()) - results.front()) / loss_scale();
}

StudyOutcome simulate(const SimulatedStudy& setting, const TrialTable& table) {
    return StudySimulator(setting, table).run();
}

}  // namespace berth
