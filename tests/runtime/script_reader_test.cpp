#include "runtime/reading/script_reader.hpp"

#include <fstream>

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "base/scratch_folder.hpp"
#include "policies/core/random.hpp"
#include "tests/support/event_files.hpp"

namespace berth::runtime {
namespace {

using record::MetricSource;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using testing::scalar_record;

class ReadScript : public ::testing::Test {
protected:
    void write(const std::string& name, std::string_view text,
               std::ios::openmode mode = std::ios::app) {
        const std::filesystem::path path = folder_.path() / name;
        create_directories(path.parent_path());
        std::ofstream(path, mode) << text;
    }
    void rewrite(const std::string& name, std::string_view text) {
        write(name, text, std::ios::trunc);
    }
    void print(std::string_view text) { write("rank.out", text); }

    ScriptReader& reader() {
        if (!reader_) reader_.emplace(plan, now_);
        return *reader_;
    }

    /// Long enough by default for any search to come round.
    void pass(Seconds time = 1000) {
        ScriptReader& script = reader();
        now_ += time;
        for (bool is_more = true; is_more; is_more = script.is_behind()) script.read(now_, lines_);
    }

    void end() {
        reader().note_end(1);
        pass(0);
    }

    /// The values that count: those from the source of the last.
    [[nodiscard]] std::vector<double> values(std::string_view name, MetricSource source) const {
        std::vector<double> all;
        std::optional<MetricSource> last;
        for (const ReportLine& line : lines_) {
            const std::optional<double> value = line.metric(name);
            if (!value) continue;
            if (std::exchange(last, line.source) != line.source) all.clear();
            all.push_back(*value);
        }
        EXPECT_EQ(last.value_or(source), source) << name;
        return all;
    }

    [[nodiscard]] std::vector<ReportLine> lines_with(std::string_view name) const {
        std::vector<ReportLine> lines = lines_;
        std::erase_if(lines, [&](const ReportLine& line) {
            return name.empty() ? line.folded_steps == 0 : !line.metric(name);
        });
        return lines;
    }
    [[nodiscard]] std::vector<ReportLine> steps() const { return lines_with(""); }

private:
    ScratchFolder folder_;
    Time now_ = 0;
    std::optional<ScriptReader> reader_;
    std::vector<ReportLine> lines_;

protected:
    RankPlan plan{.cwd = folder_.path(),
                  .job_dir = folder_.path() / "job",
                  .log_stem = folder_.path() / "rank",
                  .reading = {.is_on = true},
                  .reads_files = true};
};

std::string bar(int count, int total, std::string_view rate, std::string_view label = "") {
    return fmt::format("\r{}  0%|   | {}/{} [00:01<00:01, {}]\n", label, count, total, rate);
}

TEST_F(ReadScript, TakesNothingOfAMetricOnceItIsReported) {
    print("loss=5 acc=1\n");
    pass();
    reader().note({{.metrics = {{"loss", 1}}}});
    print("loss=7 acc=2");
    end();

    EXPECT_THAT(values("loss", MetricSource::output), ElementsAre(5));
    EXPECT_THAT(values("acc", MetricSource::output), ElementsAre(1, 2));
}

TEST_F(ReadScript, TakesNoSecretForAMetric) {
    print("password=12345678 num_tokens=12345678\n");
    end();

    EXPECT_THAT(lines_with("password"), IsEmpty());
    EXPECT_THAT(values("num_tokens", MetricSource::output), ElementsAre(12345678));
}

TEST_F(ReadScript, PrefersACurveInAFileToItsRoundedCopyInTheOutput) {
    reader();
    print("loss=0.9\nloss=0.5\n");
    write("job/log.csv", "epoch,loss\n0,0.91\n");
    pass();
    EXPECT_THAT(values("loss", MetricSource::output), ElementsAre(0.9, 0.5));

    write("job/log.csv", "1,0.52\n");
    pass();
    print("loss=0.3\n");
    write("job/log.csv", "2,0.33\n");
    end();

    EXPECT_THAT(values("loss", MetricSource::csv), ElementsAre(0.91, 0.52, 0.33));
}

TEST_F(ReadScript, KeepsAPrintedCurveRatherThanOneLastValue) {
    reader();
    print("loss=0.9\nloss=0.5\nacc=0.8\n");
    write("job/eval_results.json", R"({"loss": 0.52, "acc": 0.8125, "f1": 0.7})");
    write("job/all_results.json", R"({"loss": 0.52, "acc": 0.8125, "f1": 0.7})");
    end();

    EXPECT_THAT(values("loss", MetricSource::output), ElementsAre(0.9, 0.5));
    EXPECT_THAT(values("acc", MetricSource::json), ElementsAre(0.8125));
    EXPECT_THAT(values("f1", MetricSource::json), ElementsAre(0.7));
}

TEST_F(ReadScript, KeepsTheSameNameInTwoFilesApart) {
    reader();
    write("job/validation/events.out.tfevents.1", scalar_record("loss", 0.7F, 0));
    write("job/train/events.out.tfevents.1", scalar_record("loss", 0.9F, 0));
    write("job/f1_train/events.out.tfevents.1", scalar_record("f1", 0.5F, 0));
    write("job/f1_val/events.out.tfevents.1", scalar_record("f1", 0.25F, 0));
    write("job/scores.csv", "metric,value\nauroc,0.75\nauprc,0.5\n");
    write("job/a_log.csv", "acc\n1\n");
    pass();
    write("job/b_log.csv", "acc\n2\n");
    end();

    EXPECT_THAT(values("loss", MetricSource::tensorboard), ElementsAre(0.9));
    EXPECT_THAT(values("validation/loss", MetricSource::tensorboard), ElementsAre(0.7));
    EXPECT_THAT(values("acc", MetricSource::csv), ElementsAre(1));
    EXPECT_THAT(values("f1_train", MetricSource::tensorboard), ElementsAre(0.5));
    EXPECT_THAT(values("f1_val", MetricSource::tensorboard), ElementsAre(0.25));
    EXPECT_THAT(values("auroc", MetricSource::csv), ElementsAre(0.75));
    EXPECT_THAT(values("b_log/acc", MetricSource::csv), ElementsAre(2));
}

TEST_F(ReadScript, RepeatsNoRowOfATableThatIsWrittenAnew) {
    reader();
    write("job/metrics.csv", "step,train_loss\n0,3\n1,2\n");
    pass();
    rewrite("job/metrics.csv", "acc,step,train_loss\n,0,3\n");
    pass();
    write("job/metrics.csv", ",1,2\n0.5,1,\n,2,1\n");
    end();

    EXPECT_THAT(values("train_loss", MetricSource::csv), ElementsAre(3, 2, 1));
    EXPECT_THAT(values("acc", MetricSource::csv), ElementsAre(0.5));
}

TEST_F(ReadScript, FindsATablesHeaderUnderItsTitle) {
    reader();
    write("job/metrics.csv", "Results\n\nepoch,loss\n,\n0,3\nn/a,n/a\n1,2\n");
    end();

    EXPECT_THAT(values("loss", MetricSource::csv), ElementsAre(3, 2));
    EXPECT_THAT(lines_with("Results"), IsEmpty());
}

TEST_F(ReadScript, FollowsJsonInEachOfItsShapes) {
    reader();
    write("job/metrics.json", R"({"acc": 0.1, "note": "...."})");
    write("job/trainer_state.json", R"({"max_steps": 9, "log_history": [{"a": 1, "step": 4})");
    write("job/checkpoint-4/trainer_state.json", R"({"log_history": [{"old": 1}]})");
    write("job/history.json", R"({"val_loss": [3, 2]})");
    write("job/log.jsonl", "{\"b\": 1}\nnot json\n{\"b\" 7}\n{\"b\": NaN, \"c\"");
    write("job/predictions.json", R"({"label": 1})");
    pass();
    rewrite("job/metrics.json", R"({"acc": 0.25, "note": "..."})");
    write("job/trainer_state.json", R"(, {"a": 2, "step": 8}]})");
    rewrite("job/history.json", R"({"val_loss": [3, 2, 1]})");
    write("job/log.jsonl", ": 3}\n{\"c\": 4");
    end();

    EXPECT_THAT(values("acc", MetricSource::json), ElementsAre(0.1, 0.25));
    EXPECT_THAT(values("a", MetricSource::json), ElementsAre(1, 2));
    EXPECT_THAT(values("val_loss", MetricSource::json), ElementsAre(3, 2, 1));
    EXPECT_THAT(values("b", MetricSource::jsonl), ElementsAre(1, ::testing::IsNan()));
    EXPECT_THAT(values("c", MetricSource::jsonl), ElementsAre(3));
    for (const char* name : {"max_steps", "old", "label"}) EXPECT_THAT(lines_with(name), IsEmpty());
}

TEST_F(ReadScript, TakesNoPartOfAnOverlongOrBrokenDocument) {
    reader();
    write("job/results.json", "[\"" + std::string(5'000'000, 'x') + R"(", {"score": 1}])");
    write("job/stats.json", "{\"a\" 1,\n \"b\":\n  {\"score\": 2}}");
    end();

    EXPECT_THAT(lines_with("score"), IsEmpty());
}

TEST_F(ReadScript, PassesOverWhatAnEarlierAttemptWrote) {
    write("job/metrics.json", R"({"acc": 0.1})");
    write("job/log.csv", "loss\n3\n");
    write("job/events.out.tfevents.1", scalar_record("a", 1, 0));
    pass();
    write("job/log.csv", "2\n");
    write("job/events.out.tfevents.1", scalar_record("a", 2, 1));
    end();

    EXPECT_THAT(lines_with("acc"), IsEmpty());
    EXPECT_THAT(values("loss", MetricSource::csv), ElementsAre(2));
    EXPECT_THAT(values("a", MetricSource::tensorboard), ElementsAre(2));
}

TEST_F(ReadScript, ReadsTheFilesThatTheJobNamesEvenIfNothingElse) {
    plan.reading = {.is_on = false, .globs = {"out/**/*.txt", "numbers.csv", "job/numbers.csv"}};
    reader();
    print("a=1\n");
    write("job/metrics.json", R"({"a": 1})");
    write("out/x/y/train.txt", "b: 2\n");
    write("job/numbers.csv",
          "\xEF\xBB\xBF"
          "c;d\r\n0,5;x\r\n");
    end();

    EXPECT_THAT(lines_with("a"), IsEmpty());
    EXPECT_THAT(values("b", MetricSource::log), ElementsAre(2));
    EXPECT_THAT(values("c", MetricSource::csv), ElementsAre(0.5));
}

TEST_F(ReadScript, GivesAnEventTheEpochThatIsWrittenAfterIt) {
    reader();
    write("job/events.out.tfevents.1", scalar_record("val_loss", 0.5F, 7));
    pass();
    write("job/events.out.tfevents.1", scalar_record("epoch", 3, 7));
    pass();
    pass();

    ASSERT_EQ(lines_with("val_loss").size(), 1);
    EXPECT_EQ(lines_with("val_loss")[0].epoch, 3);
    EXPECT_EQ(lines_with("val_loss")[0].step, 7);
}

TEST_F(ReadScript, GetsPastImagesAndDamageInEventFiles) {
    reader();
    std::string damaged = scalar_record("a", 9, 1);
    damaged[20] ^= 1;
    write("job/events.out.tfevents.1",
          scalar_record("a", 1, 0) + damaged + testing::event_record(std::string(200'000, 'x')) +
              scalar_record("a", 2, 2) + scalar_record("a", 3, 3).substr(0, 25));
    write("job/events.out.tfevents.2", "a=7, in a file that is no event file at all\n");
    end();

    EXPECT_THAT(values("a", MetricSource::tensorboard), ElementsAre(1, 2));
}

TEST_F(ReadScript, GivesTheSameValuesHoweverTheWritesAreCut) {
    reader();
    std::map<std::string, std::string> files{{"job/log.csv", "b\n"}};
    std::vector<double> all;
    for (int step = 0; step < 100; ++step) {
        files["rank.err"] += fmt::format("a={}.5\n", step);
        files["job/log.csv"] += fmt::format("{}.5\n", step);
        files["job/log.jsonl"] += fmt::format("{{\"c\": {}.5}}\n", step);
        files["job/x.tfevents"] += scalar_record("d", static_cast<float>(step) + 0.5F, step);
        all.push_back(step + 0.5);
    }
    for (Random random(3); !files["job/x.tfevents"].empty(); pass()) {
        for (auto& [name, rest] : files) {
            const std::size_t part = random.below(60);
            write(name, rest.substr(0, part));
            rest.erase(0, part);
        }
    }
    end();

    EXPECT_EQ(values("a", MetricSource::output), all);
    EXPECT_EQ(values("b", MetricSource::csv), all);
    EXPECT_EQ(values("c", MetricSource::jsonl), all);
    EXPECT_EQ(values("d", MetricSource::tensorboard), all);
}

TEST_F(ReadScript, ReadsTheStartAndTheEndOfAFlood) {
    print("a=1\n");
    std::filesystem::resize_file(plan.log_stem + ".out", std::uint64_t{1} << 34U);
    print("\nthe end\nb=2\n");
    end();

    EXPECT_THAT(values("a", MetricSource::output), ElementsAre(1));
    EXPECT_THAT(values("b", MetricSource::output), ElementsAre(2));
    EXPECT_THAT(reader().take_warning(), ::testing::Optional(::testing::HasSubstr("only parts")));
}

TEST_F(ReadScript, TakesManyShortLinesForAFloodToo) {
    print(std::string(2'000'000, '\n') + "a=1" + std::string(2'000'000, '\n') + "b=2");
    end();

    EXPECT_THAT(lines_with("a"), IsEmpty());
    EXPECT_THAT(values("b", MetricSource::output), ElementsAre(2));
}

TEST_F(ReadScript, NumbersValuesWithStepsThatNeverGoBack) {
    print("lr=0.1\nloss=3\nacc=1\nloss=2\n");
    write("rank.err", "step=0 b=1\nstep=5 b=2\nstep=0 b=3\n");
    end();

    EXPECT_EQ(lines_with("acc").at(0).step, 0);
    EXPECT_EQ(lines_with("loss").at(1).step, 1);
    EXPECT_EQ(lines_with("b").at(2).step, 6);
}

TEST_F(ReadScript, TimesTheTrainingsBarAndNotTheEvaluations) {
    print(bar(4, 100, "2.00it/s"));
    pass(1);
    print(bar(9, 9, "50.00it/s"));
    pass(10);
    print(bar(10, 100, "4.00s/it"));
    end();

    ASSERT_EQ(steps().size(), 2);
    EXPECT_EQ(steps()[0].seconds, 0.5);
    EXPECT_EQ(steps()[1].seconds, 4);
    EXPECT_EQ(steps()[1].step, 10);
    EXPECT_EQ(steps()[1].folded_steps, 6);
}

TEST_F(ReadScript, CountsOnThroughEpochsAndGivesEachBarItsOwnPhase) {
    print(bar(50, 50, "900.00it/s", "Tokens:"));
    pass(1);
    print(bar(1, 8, "2.00it/s", "Epoch 0:"));
    pass(1);
    print(bar(8, 8, "2.00it/s", "Epoch 0:") + bar(0, 8, "?it/s", "Epoch 1:") +
          bar(3, 8, "2.00it/s", "Epoch 1:"));
    pass(1);

    ASSERT_EQ(steps().size(), 2);
    EXPECT_EQ(steps()[1].step, 11);
    EXPECT_NE(steps()[1].phase, steps()[0].phase);
}

TEST_F(ReadScript, CountsNoStepTwiceWhenALogOfItIsFoundLater) {
    print(bar(8, 8, "2.00it/s") + "step=8 a=1\n");
    pass();
    write("job/events.out.tfevents.1", scalar_record("b", 1, 2, 1) + scalar_record("b", 1, 4, 2));
    pass();
    write("job/events.out.tfevents.1", scalar_record("b", 1, 6, 3) + scalar_record("b", 1, 8, 4));
    end();

    ASSERT_EQ(steps().size(), 1);
    EXPECT_EQ(steps()[0].folded_steps, 8);
}

TEST_F(ReadScript, TimesPrintedStepsByWhenTheyCome) {
    for (int step = 0; step <= 40; step += 10) {
        print(fmt::format("step={} loss=1\n", step));
        pass(1);
    }

    ASSERT_EQ(steps().size(), 2);
    EXPECT_EQ(steps()[1].seconds, 0.1);
    EXPECT_EQ(steps()[1].step, 40);
}

TEST_F(ReadScript, LeavesStepsToARankThatReportsThem) {
    reader().note({{.seconds = 1}});
    print(bar(4, 100, "2.00it/s"));
    end();

    EXPECT_THAT(steps(), IsEmpty());
}

}  // namespace
}  // namespace berth::runtime
