// What is believed of the speeds of jobs that share a slot: by a table, by what was measured of the
// same kinds together, by how busy each keeps a slot alone, or else by a hopeful guess.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "policies/learning/observations.hpp"
#include "policies/sharing/pair_table.hpp"

namespace berth {

struct Sharer {
    KindId kind{};
    ClassId job_class{};

    friend auto operator<=>(const Sharer&, const Sharer&) = default;
};

/// A job's typical step in one phase of its work.
struct PhaseStep {
    std::uint32_t phase = 0;
    Seconds seconds = 0;
};

struct GroupForecast {
    enum class Basis : std::uint8_t { guess, use, measurement };

    std::vector<double> speeds;  ///< Each job's, over its own when alone; 0 if they cannot run.
    Basis basis{};

    /// The slot's throughput, where one job alone has 1.
    [[nodiscard]] double gain() const;

    /// Whether it beats the throughput without the newcomer by enough to act on.
    [[nodiscard]] bool beats(double gain_before) const;
};

class GroupSpeeds {
public:
    /// What one kind's members take of a slot that they have to themselves.
    struct Appetite {
        double busy = 0;
        Bytes gpu_bytes = 0;
        Bytes ram_bytes = 0;
        double samples = 0;
    };

    /// One job's step beside the others, and its own step alone if it has had the slot to itself.
    struct SharedStep {
        KindId kind{};
        PhaseStep step;
        std::optional<Seconds> alone;
    };

    /// `known_pairs` may be null, and must otherwise outlive this.
    explicit GroupSpeeds(const PairTable* known_pairs) : known_pairs_(known_pairs) {}

    void observe_alone(DeviceId device, KindId kind, JobId job, PhaseStep step);
    void observe_alone(KindId kind, const Utilisation& use, Bytes ram_bytes);
    void observe_together(DeviceId device, std::vector<SharedStep> steps);
    /// The kind's first steps show that what was seen of its use before was only its start.
    void note_first_steps(KindId kind, double busy_since);

    /// The group did worse than its use foretold, so that says nothing of its kinds any more.
    void note_loss(std::span<const Sharer> group);

    void note_misfit(DeviceId device, std::span<const Sharer> group);

    /// The group's last job is the newcomer.
    [[nodiscard]] GroupForecast forecast(DeviceId device, std::span<const Sharer> group) const;

    /// Null until a member has been watched for long enough.
    [[nodiscard]] const Appetite* appetite_of(KindId kind) const;
    [[nodiscard]] bool knows_step_alone(DeviceId device, KindId kind) const;
    [[nodiscard]] bool has_table() const { return known_pairs_ != nullptr; }

private:
    struct Mean {
        double value = 0;
        double count = 0;

        void add(double sample);
    };
    struct StepAlone {
        JobId job{};
        Mean log_seconds;
        bool varies = false;  ///< The kind's members differ, so one says nothing of another.
    };
    /// One kind's part in a group. Its speed is known only once its step alone is.
    struct Part {
        Mean log_speed;
        Mean log_step;
        std::uint32_t phase = 0;
    };
    struct Measured {
        std::map<KindId, Part> parts;
        bool cannot_run = false;
    };
    using GroupKey = std::pair<DeviceId, std::vector<KindId>>;

    /// A pair's gain is guessed as the mean gain, plus a term for each of its kinds.
    struct PairModel {
        double mean = 0;
        std::map<KindId, std::pair<double, double>> terms;  ///< With the pairs that each rests on.
    };

    [[nodiscard]] static GroupKey key_of(DeviceId device, std::span<const Sharer> group);
    [[nodiscard]] std::optional<double> speed_of(DeviceId device, KindId kind,
                                                 const Part& part) const;
    [[nodiscard]] std::optional<std::vector<double>> measured_speeds(
        DeviceId device, const Measured& measured, std::span<const KindId> kinds) const;
    [[nodiscard]] std::optional<double> speed_by_use(std::span<const Sharer> group) const;
    [[nodiscard]] double guessed_gain(DeviceId device, KindId first, KindId second) const;
    [[nodiscard]] PairModel fit_pairs(DeviceId device) const;
    [[nodiscard]] std::optional<GroupForecast> without_guessing(
        DeviceId device, std::span<const Sharer> group) const;

    const PairTable* known_pairs_;
    std::map<std::tuple<DeviceId, KindId, std::uint32_t>, StepAlone> steps_alone_;
    std::map<KindId, Appetite> appetites_;
    std::set<KindId> hinderers_;
    std::map<GroupKey, Measured> measured_;
    mutable std::map<DeviceId, PairModel> pair_models_;
};

}  // namespace berth
