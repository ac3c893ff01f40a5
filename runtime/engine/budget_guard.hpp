#pragma once

#include <optional>

#include "analysis/costs/live_ledger.hpp"
#include "policies/accounting/budget.hpp"
#include "runtime/engine/controller.hpp"

namespace berth::runtime {

/// The limits that a leg was given. It inherits the others from the leg before.
struct BudgetSpec {
    std::vector<Allowance> from_file;
    std::vector<Allowance> from_options;
    bool lifts_all = false;  ///< The leg has no limits but those in `from_options`.
};

/// For a dry run: a warning for each limit that the record shows to be spent already.
[[nodiscard]] std::vector<std::string> spent_budgets(const BudgetSpec& spec,
                                                     const record::RunState& past);

/// Stops the run once it has spent its budget, over all its legs. It counts what the run holds, and
/// an estimate of any energy that is missing.
class BudgetGuard final : public Controller {
public:
    /// Throws InputError if what is spent could not be known.
    BudgetGuard(const BudgetSpec& spec, const ControllerContext& context);

    [[nodiscard]] std::vector<record::Row> opening_rows() override;
    void on_row(const record::Row& row) override;
    [[nodiscard]] Commands step(Time now, std::span<const RunEvent> events) override;

private:
    /// Fills in the earlier legs' spending where the record has no running total of it.
    void add_up_earlier_legs(const ControllerContext& context);
    void count_energy(Time until);
    [[nodiscard]] record::BudgetRow up_to(Time now, record::BudgetRow limit) const;
    [[nodiscard]] std::string what_became_of(const record::BudgetRow& limit) const;

    std::vector<record::BudgetRow> limits_;  ///< Their `spent` is what the earlier legs spent.
    std::vector<record::BudgetRow> lifted_;
    Budget this_leg_;
    std::optional<analysis::LiveLedger> ledger_;  ///< Kept if any limit depends on energy.
    bool is_earlier_energy_known_ = true;
    bool has_stopped_ = false;
    Time count_at_ = 0;
    Time record_at_ = 0;
};

}  // namespace berth::runtime
