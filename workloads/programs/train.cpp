#include <algorithm>
#include <cmath>
#include <numbers>

#include <fmt/format.h>

#include "workloads/client/errors.hpp"
#include "workloads/model/evaluation.hpp"
#include "workloads/model/trainer.hpp"
#include "workloads/programs/options.hpp"

namespace berth::workloads {
namespace {

constexpr std::size_t widest_layer = 1U << 16U;
constexpr std::size_t most_epochs = 1'000'000;

struct Settings {
    Widths hidden;
    std::size_t batch = 0;
    std::size_t epochs = 0;
    double rate = 0;
    bool is_cosine = false;
    std::uint32_t seed = 0;

    /// `progress` runs from 0 to 1 over the whole training.
    [[nodiscard]] float rate_at(double progress) const {
        return static_cast<float>(is_cosine ? rate * (1 + std::cos(std::numbers::pi * progress)) / 2
                                            : rate);
    }
};

Options parse(const Arguments& arguments) {
    return {{data_option,
             generated_option,
             {"hidden", "512,256", "the widths of the hidden layers"},
             {"batch", "128", "samples in a step, over all ranks"},
             {"epochs", "5", "passes over the data"},
             {"lr", "0.05", "the learning rate of SGD with momentum 0.9"},
             {"schedule", "constant", "constant, or cosine to lower the rate to 0"},
             {"seed", "0", "decides the first weights and the order of the samples"},
             precision_option,
             split_option,
             transport_option},
            arguments};
}

Settings settings_of(const Options& options) {
    return {options.counts("hidden", 1, widest_layer),
            options.count("batch", 1, largest_batch),
            options.count("epochs", 1, most_epochs),
            options.positive_number("lr"),
            options.choice("schedule", {"constant", "cosine"}) == 1,
            static_cast<std::uint32_t>(options.count("seed", 0, UINT32_MAX))};
}

Widths widths_for(const Settings& settings, const Dataset& training, const Dataset& test) {
    if (training.features != test.features) {
        throw BadInput(fmt::format(
            "the training images have {} pixels and the test images {}; they must be of one size",
            training.features, test.features));
    }
    Widths widths{training.features};
    widths.insert(widths.end(), settings.hidden.begin(), settings.hidden.end());
    widths.push_back(std::max(training.classes(), test.classes()));
    return widths;
}

/// Only rank 0 reads and writes the file, so the ranks need no shared file system.
class CheckpointFile {
public:
    explicit CheckpointFile(const Gang& gang)
        : peers_(&gang.peers()),
          path_(gang.job().folder.value_or("") / checkpoint_name),
          is_mine_(gang.job().folder && gang.job().rank == 0) {}

    [[nodiscard]] Checkpoint resume_or_start(const Widths& widths, const Settings& settings) const {
        const std::string bytes =
            peers_->from_first(is_mine_ && exists(path_) ? read_whole_file(path_) : "");
        if (bytes.empty()) {
            return {.widths = widths,
                    .batch = settings.batch,
                    .seed = settings.seed,
                    .parameters = initial_parameters(widths, settings.seed),
                    .velocity = std::vector<float>(parameter_count(widths))};
        }
        Checkpoint saved = Checkpoint::decode(bytes, path_);
        if (saved.widths != widths || saved.batch != settings.batch ||
            saved.seed != settings.seed) {
            throw BadInput(
                fmt::format("{}: is from other data, --hidden, --batch or --seed; restore those, "
                            "or remove it to train afresh",
                            path_.string()));
        }
        if (is_mine_) fmt::print("resuming after step {}\n", saved.steps);
        return saved;
    }

    void save(const Trainer& trainer, double accuracy) const {
        if (!is_mine_) return;
        Checkpoint checkpoint = trainer.checkpoint();
        checkpoint.accuracy = accuracy;
        replace_file(path_, checkpoint.encode());
    }

private:
    const Peers* peers_;
    std::filesystem::path path_;
    bool is_mine_;
};

double test_and_report(Trainer& trainer, const Dataset& test, const Gang& gang,
                       Reporter& reporter) {
    const Evaluation result = evaluate(trainer.network(), test, gang);
    const std::uint64_t epoch = trainer.steps_done() / trainer.steps_per_epoch();
    reporter.metrics(
        fmt::format("epoch={} accuracy={} test_loss={:.6g}", epoch, result.accuracy, result.loss));
    if (gang.job().rank == 0) {
        fmt::print("epoch {}: test accuracy {:.4f}, test loss {:.4f}\n", epoch, result.accuracy,
                   result.loss);
    }
    return result.accuracy;
}

}  // namespace

int train(const Arguments& arguments) {
    const Options options = parse(arguments);
    const Settings settings = settings_of(options);
    const Job job = options.job();
    const Precision precision = options.precision();
    const Dataset training = options.dataset(Split::train);
    const Dataset test = options.dataset(Split::test);
    const Widths widths = widths_for(settings, training, test);

    const Gang gang(job, precision);
    const CheckpointFile file(gang);
    Trainer trainer(gang, training, file.resume_or_start(widths, settings));
    Reporter reporter;
    reporter.share_of_batch(job, std::min(settings.batch, training.size()));
    catch_stop_signal();

    const std::uint64_t all_steps = settings.epochs * trainer.steps_per_epoch();
    if (trainer.steps_done() >= all_steps) test_and_report(trainer, test, gang, reporter);
    for (bool must_stop = false; !must_stop && trainer.steps_done() < all_steps;) {
        const StepResult step = trainer.step(settings.rate_at(
            static_cast<double>(trainer.steps_done()) / static_cast<double>(all_steps)));
        fmt::memory_buffer metrics;
        fmt::format_to(fmt::appender(metrics), "loss={:.6g} samples={}", step.loss, step.samples);
        reporter.step(step.timing, {metrics.data(), metrics.size()});
        if (!std::isfinite(step.loss)) {
            throw std::runtime_error(
                fmt::format("training diverged at step {}; lower --lr", trainer.steps_done()));
        }

        must_stop = step.must_stop;
        if (trainer.steps_done() % trainer.steps_per_epoch() == 0) {
            file.save(trainer, test_and_report(trainer, test, gang, reporter));
        } else if (must_stop) {
            file.save(trainer, NAN);
        }
    }
    gang.part();
    return trainer.steps_done() >= all_steps ? 0 : exit_stopped;
}

}  // namespace berth::workloads
