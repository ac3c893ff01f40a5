// For the last finish, the search lowers the sum over rows of finish ^ power. At a low power, that
// moves work to where it is done soonest. At a high one, only the last row counts.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <span>

#include "policies/matching/timetable.hpp"

namespace berth {
namespace {

struct Stage {
    int squarings = 0;  ///< The power is 2 to this.
    /// A move that makes one row this share later is accepted about one time in three.
    double temperature = 0;
};
constexpr std::array annealing{Stage{2, 0.02},  Stage{3, 0.012}, Stage{3, 0.007}, Stage{4, 0.005},
                               Stage{4, 0.003}, Stage{5, 0.002}, Stage{6, 0.001}, Stage{6, 0}};
constexpr std::array polishing{Stage{6, 0}};

/// Rows that are far from the last still count this much, so that no job waits for nothing.
constexpr double weight_of_early_rows = 0.01;

/// A new plan replaces the old only for more than noise, as plans that flap cost restarts.
constexpr double clearly_better_plan = 0.9995;

constexpr double usual_jobs_in_a_row = 8;
constexpr std::size_t few_jobs = 16;
constexpr std::size_t effort_of_a_move = 8;

class Annealer {
public:
    using Index = Timetable::Index;

    Annealer(Timetable& table, Random& random)
        : table_(table), random_(random), costs_(table.rows.size()), is_saved_(table.rows.size()) {
        for (Index row = 0; row < table.rows.size(); ++row) {
            const Timetable::Row& own = table.rows[row];
            if (own.tier >= rows_of_tier_.size()) rows_of_tier_.resize(own.tier + 1);
            rows_of_tier_[own.tier].push_back(row);
            for (std::size_t place = own.pinned; place < own.jobs.size(); ++place) {
                if (table.jobs[own.jobs[place]].rows.front() == row) {
                    loose_.push_back(own.jobs[place]);
                }
            }
        }
    }

    void anneal(const auto& stages, std::size_t effort) {
        for (const Stage& stage : stages) {
            enter(stage);
            for (effort_ = 0; effort_ < effort / stages.size() && !loose_.empty();) try_a_move();
        }
    }

    [[nodiscard]] std::optional<Timetable> take_soonest() { return std::move(soonest_plan_); }

    /// What the search lowers, as a time.
    [[nodiscard]] Seconds measure() {
        enter(annealing.back());
        const double power = table_.aim == Timetable::Aim::last_finish ? std::exp2(squarings_) : 1;
        return scale_ * std::pow(total_, 1 / power);
    }

private:
    struct SavedRow {
        Index row = 0;
        std::vector<Index> jobs;
        double cost = 0;
    };
    struct SavedJob {
        Index job = 0;
        std::size_t option = 0;
        std::vector<Index> rows;
    };

    void enter(const Stage& stage) {
        squarings_ = stage.squarings;
        // The fewer jobs a row has, the more any move changes it.
        const double coarseness =
            static_cast<double>(costs_.size()) / static_cast<double>(table_.jobs.size() + 1);
        temperature_ = stage.temperature *
                       std::clamp(usual_jobs_in_a_row * coarseness, 1.0, usual_jobs_in_a_row);
        scale_ = std::numeric_limits<double>::min();
        for (Index row = 0; row < costs_.size(); ++row) {
            scale_ = std::max(scale_, table_.run(row).last);
        }
        total_ = 0;
        for (Index row = 0; row < costs_.size(); ++row) total_ += costs_[row] = cost_of(row);
    }

    double cost_of(Index row) {
        effort_ += table_.rows[row].jobs.size();
        const Timetable::Finish finish = table_.run(row);
        if (table_.aim == Timetable::Aim::mean_finish) return finish.sum / scale_;
        const double share = finish.last / scale_;
        double cost = share;
        for (int i = 0; i < squarings_; ++i) cost *= cost;
        return cost + weight_of_early_rows * share * share;
    }

    [[nodiscard]] double tolerance() {
        if (temperature_ == 0) return -1e-12;
        const double power =
            table_.aim == Timetable::Aim::last_finish ? std::exp2(squarings_) : 0.5;
        return random_.exponential(temperature_ * power * total_ /
                                   static_cast<double>(costs_.size()));
    }

    void try_a_move() {
        effort_ += effort_of_a_move;
        const Index index = loose_[random_.below(loose_.size())];
        const Timetable::Job& job = table_.jobs[index];
        const std::size_t option = random_.below(job.options->size());
        if (job.width > 1 && option != job.option) {
            move_gang(index, option);
        } else {
            move_rank(index, option);
        }
        double change = 0;
        for (std::size_t i = 0; i < saved_row_count_; ++i) {
            const SavedRow& saved = saved_rows_[i];
            change += (costs_[saved.row] = cost_of(saved.row)) - saved.cost;
        }
        const bool is_kept = change <= 0 ? change < 0 || temperature_ > 0 : change < tolerance();
        total_ += is_kept ? change : 0;
        finish_move(is_kept);
        if (is_kept && change < 0 && temperature_ > 0) keep_if_soonest();
    }

    /// With few jobs, the plan that ends soonest may be one that a low power only passes through.
    void keep_if_soonest() {
        if (table_.aim != Timetable::Aim::last_finish || table_.jobs.size() > few_jobs ||
            costs_.size() > few_jobs) {
            return;
        }
        Seconds last = 0;
        for (Index row = 0; row < costs_.size() && last < soonest_; ++row) {
            last = std::max(last, table_.run(row).last);
        }
        if (last >= soonest_) return;
        soonest_ = last;
        soonest_plan_ = table_;
    }

    /// One rank goes to another row, or another place in its own, and often trades with a job
    /// there.
    void move_rank(Index index, std::size_t option) {
        const Timetable::Job& job = table_.jobs[index];
        const Index from = job.rows[random_.below(job.width)];
        const Index to = job.sharer && random_.below(4) == 0 ? from : any_row_of(job, option);
        if (to != from && std::ranges::count(job.rows, to) > 0) return;
        if (to == from) option = job.option;
        const Timetable::Row& there = table_.rows[to];
        const std::size_t loose = there.jobs.size() - there.pinned;
        if (loose == 0 || random_.below(2) == 0) {
            remove(index, from);
            insert(index, to, option, std::nullopt);
            return;
        }
        const std::size_t place = there.pinned + random_.below(loose);
        const Index other = there.jobs[place];
        const std::optional<std::size_t> its_option = option_on(other, from, to);
        if (other == index || !its_option) return;
        const std::size_t own_place = remove(index, from);
        remove(other, to);
        insert(index, to, option, place);
        insert(other, from, *its_option, own_place);
    }

    /// The gang takes the earlier half of twice as many rows as it needs.
    void move_gang(Index index, std::size_t option) {
        const Timetable::Job& job = table_.jobs[index];
        std::vector<Index> rows(2 * job.width);
        for (Index& row : rows) row = any_row_of(job, option);
        for (std::size_t tier = 0; tier < rows_of_tier_.size(); ++tier) {
            const bool is_small = rows_of_tier_[tier].size() <= 4 * job.width;
            if (!is_small || ((*job.options)[option].tiers & only_tier(tier)) == 0) continue;
            rows.insert(rows.end(), rows_of_tier_[tier].begin(), rows_of_tier_[tier].end());
        }
        effort_ += rows.size();
        std::ranges::sort(rows, {}, [&](Index row) { return std::pair(costs_[row], row); });
        rows.erase(std::ranges::unique(rows).begin(), rows.end());
        if (rows.size() < job.width) return;
        rows.resize(job.width);

        // To make room, the new rows' jobs may go the other way.
        const std::vector<Index> old_rows = job.rows;
        for (const Index row : old_rows) remove(index, row);
        if (random_.below(2) == 0) {
            for (std::size_t i = 0; i < rows.size(); ++i) send_one(rows[i], old_rows[i]);
        }
        for (const Index row : rows) insert(index, row, option, std::nullopt);
    }

    void send_one(Index from, Index to) {
        const Timetable::Row& row = table_.rows[from];
        if (row.jobs.size() == row.pinned) return;
        const Index job = row.jobs[row.pinned + random_.below(row.jobs.size() - row.pinned)];
        if (const auto option = option_on(job, to, from)) {
            remove(job, from);
            insert(job, to, *option, std::nullopt);
        }
    }

    /// The option under which the job's rank on row `from` may go to row `to`.
    [[nodiscard]] std::optional<std::size_t> option_on(Index index, Index to, Index from) const {
        const Timetable::Job& job = table_.jobs[index];
        if (to != from && std::ranges::count(job.rows, to) > 0) return std::nullopt;
        for (std::size_t option = 0; option < job.options->size(); ++option) {
            const bool has_it =
                ((*job.options)[option].tiers & only_tier(table_.rows[to].tier)) != 0;
            if (has_it && (job.width == 1 || option == job.option)) return option;
        }
        return std::nullopt;
    }

    Index any_row_of(const Timetable::Job& job, std::size_t option) {
        const TierSet tiers = (*job.options)[option].tiers;
        auto tier = static_cast<std::size_t>(std::countr_zero(tiers));
        if (tiers != only_tier(tier)) {
            do {
                tier = random_.below(rows_of_tier_.size());
            } while ((tiers & only_tier(tier)) == 0);
        }
        return rows_of_tier_[tier][random_.below(rows_of_tier_[tier].size())];
    }

    /// Returns the place that the job had.
    std::size_t remove(Index job, Index row) {
        save(job, row);
        std::erase(table_.jobs[job].rows, row);
        std::vector<Index>& list = table_.rows[row].jobs;
        const auto next = list.erase(std::ranges::find(list, job));
        return static_cast<std::size_t>(next - list.begin());
    }

    /// A sharer's place decides its neighbours, so it goes to the given one, or to any.
    void insert(Index index, Index row, std::size_t option, std::optional<std::size_t> place) {
        save(index, row);
        Timetable::Job& job = table_.jobs[index];
        job.option = option;
        job.rows.push_back(row);
        Timetable::Row& own = table_.rows[row];
        const bool may_stray = job.home && random_.below(4) == 0;
        if (!job.sharer && !may_stray) place = table_.natural_place(row, index);
        if (!place) place = own.pinned + random_.below(own.jobs.size() - own.pinned + 1);
        own.jobs.insert(
            own.jobs.begin() + static_cast<std::ptrdiff_t>(std::min(*place, own.jobs.size())),
            index);
    }

    /// The buffers are reused, as a move must not allocate.
    void save(Index job, Index row) {
        if (!is_saved_[row]) {
            is_saved_[row] = true;
            if (saved_row_count_ == saved_rows_.size()) saved_rows_.emplace_back();
            SavedRow& saved = saved_rows_[saved_row_count_++];
            saved.row = row;
            saved.jobs = table_.rows[row].jobs;
            saved.cost = costs_[row];
        }
        const auto known = std::span(saved_jobs_).first(saved_job_count_);
        if (std::ranges::find(known, job, &SavedJob::job) != known.end()) return;
        if (saved_job_count_ == saved_jobs_.size()) saved_jobs_.emplace_back();
        SavedJob& saved = saved_jobs_[saved_job_count_++];
        saved.job = job;
        saved.option = table_.jobs[job].option;
        saved.rows = table_.jobs[job].rows;
    }

    void finish_move(bool is_kept) {
        for (SavedRow& saved : std::span(saved_rows_).first(std::exchange(saved_row_count_, 0))) {
            is_saved_[saved.row] = false;
            if (is_kept) continue;
            table_.rows[saved.row].jobs.swap(saved.jobs);
            costs_[saved.row] = saved.cost;
        }
        for (SavedJob& saved : std::span(saved_jobs_).first(std::exchange(saved_job_count_, 0))) {
            if (is_kept) continue;
            table_.jobs[saved.job].option = saved.option;
            table_.jobs[saved.job].rows.swap(saved.rows);
        }
    }

    Timetable& table_;
    Random& random_;
    std::vector<std::vector<Index>> rows_of_tier_;
    std::vector<Index> loose_;  ///< The jobs that are not pinned.
    std::vector<double> costs_;
    double total_ = 0;
    Seconds scale_ = 1;
    int squarings_ = 0;
    double temperature_ = 0;
    std::size_t effort_ = 0;
    Seconds soonest_ = never;
    std::optional<Timetable> soonest_plan_;

    std::vector<bool> is_saved_;
    std::vector<SavedRow> saved_rows_;
    std::vector<SavedJob> saved_jobs_;
    std::size_t saved_row_count_ = 0;
    std::size_t saved_job_count_ = 0;
};

/// Annealing first makes a plan worse, and needs this much effort for each job to do better.
constexpr std::size_t least_annealing_per_job = 1000;

void set_starts(Timetable& table) {
    for (Timetable::Job& job : table.jobs) job.start = 0;
    for (Timetable::Index row = 0; row < table.rows.size(); ++row) {
        table.run(row,
                  [&](Timetable::Index job, Seconds time, std::optional<Timetable::Index> beside) {
                      table.jobs[job].start = std::max(table.jobs[job].start, time);
                      table.jobs[job].beside = beside;
                  });
    }
}

}  // namespace

void improve(Timetable& table, std::size_t effort, Random& random) {
    const bool anneals = effort >= least_annealing_per_job * table.jobs.size();
    const std::size_t polish = anneals ? effort / 6 : effort;
    Annealer old_plan(table, random);
    old_plan.anneal(polishing, polish);
    if (anneals) {
        Seconds least = old_plan.measure();
        const auto consider = [&](Timetable& other, Seconds measure) {
            if (measure >= clearly_better_plan * least) return;
            least = measure;
            table = std::move(other);
        };
        Timetable annealed = table;
        Annealer new_plan(annealed, random);
        new_plan.anneal(annealing, effort - polish);
        consider(annealed, new_plan.measure());
        if (std::optional<Timetable> soonest = new_plan.take_soonest()) {
            Annealer passed(*soonest, random);
            passed.anneal(polishing, polish);
            consider(*soonest, passed.measure());
        }
    }
    set_starts(table);
}

}  // namespace berth
