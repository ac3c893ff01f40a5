#include <fmt/format.h>
#include <gmock/gmock.h>

#include "policies/core/random.hpp"
#include "runtime/reading/format.hpp"

namespace berth::runtime {
namespace {

Findings findings_in(std::string_view output, std::span<const CompiledPattern> patterns = {}) {
    Findings found;
    EXPECT_EQ(text_format(record::MetricSource::output, patterns)->take(output, true, found),
              output.size());
    return found;
}

/// As in "step=3 loss=0.5; acc=0.9", with a part for each reading.
std::string printed(std::string_view output, std::span<const CompiledPattern> patterns = {}) {
    std::string text;
    for (const Values& reading : findings_in(output, patterns).readings) {
        if (!text.empty()) text.back() = ';', text += ' ';
        if (reading.step) text += fmt::format("step={} ", *reading.step);
        for (const auto& [name, value] : reading.metrics) {
            text += fmt::format("{}={} ", name, value);
        }
    }
    return text.substr(0, text.size() - 1);
}

using Examples = std::vector<std::pair<std::string_view, std::string_view>>;

void expect_each(const Examples& examples) {
    for (const auto& [output, values] : examples) EXPECT_EQ(printed(output), values) << output;
}

TEST(PrintedValues, AreNamesWithTheirNumbers) {
    expect_each({
        {"step=3 loss=0.5, lr=1e-05;val/acc=+.9", "step=3 loss=0.5 lr=1e-05 val/acc=0.9"},
        {"loss: 0.5 - accuracy: 91.5% | time: 12.5s", "loss=0.5 accuracy=91.5 time=12.5"},
        {"reward=-3 kl=nan grad_norm=inf.", "reward=-3 kl=nan grad_norm=inf"},
        {"  eval_accuracy           =     0.4531", "eval_accuracy=0.4531"},
        {"[2026-12-31 15:30:05,773][__main__][INFO] - val_acc=0.9 seed=1", "val_acc=0.9 seed=1"},
        {"INFO:root:loss:0.25", "loss=0.25"},
        {"12:30:01 INFO loss: 0.5", "loss=0.5"},
        {"loss=tensor(0.5, device='cuda:0', grad_fn=<MseLossBackward0>) n=2", "loss=0.5 n=2"},
        {"\x1b[32mloss\x1b[0m=\x1b[1m0.5\x1b[0m\r\n", "loss=0.5"},
        {"| epoch   3 | ms/batch 5.1 | loss  5.25 | ppl 190.5", "epoch=3 loss=5.25 ppl=190.5"},
        {"│Précision: 0.5│ │损失: 0.25", "Précision=0.5 损失=0.25"},
        {"loss: 1,234.56, tokens=12,000,000,n=1,2 R^2: 0.81",
         "loss=1234.56 tokens=12000000 R^2=0.81"},
        {"|    ep_rew_mean     | 21.3     |\n│  test_acc  │  0.875  │\n| a | 1 | 2 |",
         "ep_rew_mean=21.3; test_acc=0.875"},
        {"test error: 0.05", "test_error=0.05"},
        {"acc: 0.9 ± 0.01", "acc=0.9"},
    });
}

TEST(PrintedValues, KeepTheWordsThatTellThemApart) {
    expect_each({
        {"Train Loss: 0.3, Val Loss: 0.5", "train_loss=0.3 val_loss=0.5"},
        {"val Loss: 0.4 Acc: 0.9", "val_loss=0.4 val_acc=0.9"},
        {"step 250: train loss 1.9, val loss 2.1", "step=250 train_loss=1.9 val_loss=2.1"},
        {"Learning rate: 0.1 Batch size: 32", "learning_rate=0.1 batch_size=32"},
        {"Test set: Average loss: 0.04, Accuracy: 98/100 (98%)",
         "test_average_loss=0.04 test_accuracy=0.98"},
        {"Training has finished with a loss: 0.3", "loss=0.3"},
        {"Epoch 1 | Train: loss=0.3 acc=0.9 | Val: loss=0.5 acc=0.8 lr=1",
         "epoch=1 loss=0.3 acc=0.9 val_loss=0.5 val_acc=0.8 lr=1"},
        {"[val] epoch 1 loss=0.5 best_acc=0.9 train_loss=0.2",
         "epoch=1 val_loss=0.5 best_acc=0.9 train_loss=0.2"},
        {"INFO | valid | epoch 001 | loss 9.1 | nll_loss 8.7",
         "epoch=1 valid_loss=9.1 valid_nll_loss=8.7"},
        {"Valid - loss: 0.5", "valid_loss=0.5"},
        {"Train: 0 [ 50/1251] Loss: 1.5", "Loss=1.5"},
        {"Time for eval is up, loss=0.5", "loss=0.5"},
        {"D loss=0.1 G loss=0.2", "loss=0.1 g_loss=0.2"},
    });
}

TEST(PrintedValues, ComeFromDictsOfJsonAndOfPython) {
    expect_each({
        {"{'loss': '0.6951', 'learning_rate': '4.063e-05', 'epoch': '0.5'}",
         "loss=0.6951 learning_rate=4.063e-05 epoch=0.5"},
        {R"(INFO {"step": 7, "val": {"loss": NaN}, "ok": true, "note": "a=1", "ids": [1, 2]})",
         "step=7 val.loss=nan"},
        {"{'acc': np.float64(0.5), 'day': datetime.date(2026, 1, 31), 'x': None}", "acc=0.5"},
        {"{'top 1': tensor(0.75, device='cuda:0')}", "top_1=0.75"},
        {"{\n  \"acc\": 0.9,\n  \"name\": \"x\"\n}", "acc=0.9"},
    });
}

TEST(PrintedValues, AreNotDatesAddressesPathsOrVersions) {
    for (const char* output : {
             "started: 2026-12-31 15:30:05",
             "time: 15:30:05 date=20261231",
             "Date: 31 Dec 2026",
             "time=1798731007.5 timestamp=1798731007",
             "eval_runtime = 0:00:00.32",
             "addr=127.0.0.1:29500 port=29500 MASTER_PORT=29500 pid: 17253 rank=0",
             "see http://localhost:6006/?a=1 or node1:8080",
             "device: cuda:0 at 0x7f3a ptr=0x7f3a",
             "saved /runs/jobs/lr=0.1,seed=1/epoch=2-step=48.ckpt",
             "best: epoch=2-step=48.ckpt",
             "python train.py --lr=0.1",
             "torch version: 2.1 CUDA: 12.1 numpy==1.26 gcc: 12.2.0",
             "image ubuntu:22.04 train.py:12",
             "Found: 3 files",
             "OMP_NUM_THREADS=1 commit: 1234567 sha=12345e67",
             "Modules in eval mode: 0",
             "Trainable params: 1.2 M",
             "took=900ms size=5GB",
             "mode=info state: nano",
             "Linear(in_features=784, out_features=10)",
             "Step 1: download the data",
             "Saving the checkpoint of epoch 3",
             "Arguments(\nbeta=0.9,\nseed=1,\n)",
         }) {
        EXPECT_EQ(printed(output), "") << output;
    }
}

TEST(PrintedValues, AreNotInWarningsOrErrors) {
    expect_each({
        {"x.py:9: UserWarning: num_workers=8 is more than cores: 2\n  limit = 5\nloss=1", "loss=1"},
        {"W1231 15:30:05.123456 140 run.py:757] threads=1", ""},
        {"[WARNING] retries=3", ""},
        {"Traceback (most recent call last):\n  File \"a.py\", line 3\n    n = 3\n"
         "ValueError: expected size: 3",
         ""},
        {"error: 404 Not Found, tries=2", ""},
        {"node1:12:12 [0] NCCL INFO comm nranks=8", ""},
    });
}

TEST(PrintedValues, BelongToTheLastStepAndEpochNamed) {
    const std::vector<Values> readings =
        findings_in("Epoch 3/10\nStep [100/600], Loss: 0.5\nacc=0.9\nthe best was at epoch 2\nx=1")
            .readings;

    ASSERT_EQ(readings.size(), 4);
    EXPECT_EQ(readings.back().epoch, 3);
    EXPECT_EQ(readings.back().step, 100);
}

TEST(PrintedSteps, CountEvenWithNoValues) {
    const std::vector<Count> counts = findings_in("Step 1: download the data\nstep 7/100").counts;

    ASSERT_EQ(counts.size(), 1);
    EXPECT_EQ(counts[0].value, 7);
}

TEST(ProgressBars, GiveEachValueWhenItChanges) {
    const std::string output =
        "\rEpoch 0:  50%|█████     | 4/8 [00:02<00:02,  2.00it/s, v_num=1, loss=0.5]"
        "\rValidation DataLoader 0: 100%|██████████| 2/2 [00:00<00:00, 9.00it/s, loss=7]\x1b[A\n"
        "\rEpoch 0: 100%|██████████| 8/8 [00:04<00:00,  2.00it/s, loss=0.5, val_loss=0.75]"
        "\rEpoch 1:  12%|█▎        | 1/8 [00:04<00:28,  4.00s/it, loss=0.25, val_loss=0.75]acc=1";

    EXPECT_EQ(printed(output), "epoch=0 loss=0.5; val_loss=0.75; epoch=1 loss=0.25; acc=1");
    const std::vector<Count> counts = findings_in(output).counts;
    ASSERT_EQ(counts.size(), 3);
    EXPECT_EQ(counts[0].step_seconds, 0.5);
    EXPECT_TRUE(counts[0].is_unfinished);
    EXPECT_EQ(counts[2].step_seconds, 4);
}

TEST(ProgressBars, MayHaveNoTotal) {
    const std::vector<Count> counts = findings_in("\r12it [00:30,  2.50s/it]").counts;

    ASSERT_EQ(counts.size(), 1);
    EXPECT_EQ(counts[0].value, 12);
    EXPECT_EQ(counts[0].step_seconds, 2.5);
}

TEST(ProgressBars, OfDownloadsAreNoSteps) {
    EXPECT_THAT(findings_in("\rmodel.bin:  20%|██        | 120/600 [00:01<00:04, 120B/s]"
                            "\rLoading weights: 100%|██████████| 23/23 [00:00<00:00, 22243.25it/s]")
                    .counts,
                ::testing::IsEmpty());
}

TEST(ProgressBars, OfKerasGiveTheValuesAtAnEpochsEnd) {
    expect_each({
        {"Epoch 2/5\n\r\x1b[1m3/8\x1b[0m \x1b[32m━━━\x1b[0m \x1b[1m1s\x1b[0m 5ms/step - loss: "
         "0.9\b\b\b"
         "\r\x1b[1m8/8\x1b[0m ━━━━━━━━ \x1b[1m2s\x1b[0m 4ms/step - loss: 0.5 - val_loss: 0.6\n",
         "epoch=2; loss=0.5 val_loss=0.6"},
        {"3/8 [==>...] - ETA: 2s - loss: 0.9\r8/8 [======] - 1s 4ms/step - loss: 0.5", "loss=0.5"},
        {"8/8 - 1s - 4ms/step - loss: 0.5", "loss=0.5"},
        {"8/8 - 1s - loss: 0.5 - 1s/epoch - 4ms/step", "loss=0.5"},
    });
    EXPECT_EQ(findings_in("8/8 - 1s - 4ms/step - loss: 0.5").counts.at(0).step_seconds, 0.004);
}

TEST(Patterns, AreTheOnlyNamesThenTakenFromText) {
    const std::array patterns{CompiledPattern({"acc", R"(got ([0-9.]+))"})};

    EXPECT_EQ(printed("step=4 loss=1, and it got 91.5.\nloss=2", patterns), "step=4 acc=91.5");
}

TEST(Patterns, ThatCannotBeUsedSayWhy) {
    using ::testing::HasSubstr;
    EXPECT_THAT(CompiledPattern({"a", "(1"}).fault(), HasSubstr("does not compile (missing )"));
    EXPECT_THAT(CompiledPattern({"a", "(?<=a)(1)"}).fault(), HasSubstr("no lookaround"));
    EXPECT_THAT(CompiledPattern({"a", "1"}).fault(), HasSubstr("has 0 groups"));
    EXPECT_EQ(CompiledPattern({"a", "(?:a|b)(1)"}).fault(), "");
}

TEST(BinaryOutput, GivesNoValuesAndHidesNoLinesAfterIt) {
    Random random(1);
    std::string output(std::size_t{1} << 21U, '\0');
    for (char& byte : output) byte = static_cast<char>(random.below(256));

    EXPECT_EQ(printed(output + std::string(100'000, 'x') + "=1\nacc=1\n"), "acc=1");
}

}  // namespace
}  // namespace berth::runtime
