#include <gmock/gmock.h>

#include "base/environment.hpp"
#include "policies/core/random.hpp"
#include "record/storage/record_reader.hpp"
#include "record/storage/recorder.hpp"
#include "record/storage/run_watch.hpp"
#include "tests/support/files.hpp"

namespace berth::record {
namespace {

using namespace berth::testing;

using ::testing::HasSubstr;

class RecordTest : public ::testing::Test {
protected:
    ScratchFolder scratch;
    RunFolder folder{scratch.path() / "run"};
};

TEST_F(RecordTest, ARevisionReplacesTheRowWithItsKey) {
    Recorder recorder(folder);
    recorder.add(JobRow{.name = "naïve", .state = JobState::queued});
    recorder.add(JobRow{.name = "naïve", .state = JobState::failed});
    recorder.finish();
    remove(folder.journal());

    const std::vector<JobRow> jobs = RecordReader(folder.root).all<JobRow>();

    ASSERT_EQ(jobs.size(), 1);
    EXPECT_EQ(jobs[0].name, "naïve");
    EXPECT_EQ(jobs[0].state, JobState::failed);
}

TEST_F(RecordTest, AReaderSeesRowsThatAreNotYetPublished) {
    Recorder recorder(folder);
    recorder.finish();
    for (std::int64_t step = 0; step < 40'000; ++step) recorder.add(StepRow{.step = step});
    recorder.flush();

    const std::vector<StepRow> steps = RecordReader(folder.root).all<StepRow>();

    ASSERT_EQ(steps.size(), 40'000);
    EXPECT_EQ(steps.back().step, 39'999);
}

TEST_F(RecordTest, AJournalThatIsTornInALongWriteHasEachJobWithAllItsParameters) {
    constexpr std::size_t parameters = 7;
    {
        Recorder recorder(folder);
        for (const JobId job : JobRange{0, 600}) {
            recorder.add(JobRow{.job = job});
            for (std::size_t i = 0; i < parameters; ++i) {
                recorder.add(ParameterRow{job, std::to_string(i), std::string(50, 'v')});
            }
        }
        recorder.flush();
    }
    for (std::uintmax_t size = file_size(folder.journal()); size > 50'000; size -= 20'000) {
        resize_file(folder.journal(), size);
        const RecordReader reader(folder.root);
        ASSERT_FALSE(reader.all<JobRow>().empty());
        EXPECT_EQ(reader.all<ParameterRow>().size(), parameters * reader.all<JobRow>().size());
    }
}

TEST_F(RecordTest, AJournalTornAtAnyByteGivesTheWholeRowsBeforeIt) {
    std::vector<std::uintmax_t> ends;
    {
        Recorder recorder(folder);
        recorder.flush();
        for (ends = {file_size(folder.journal())}; ends.size() < 4;
             ends.push_back(file_size(folder.journal()))) {
            recorder.add(SiteRow{"pue", "1.2"});
            recorder.flush();
        }
    }
    for (std::uintmax_t size = ends.back(); size >= ends.front(); --size) {
        resize_file(folder.journal(), size);
        std::ptrdiff_t rows = 0;
        JournalReader journal(folder.journal());
        while (journal.read_entry([&](const Row& /*row*/) { ++rows; })) {
        }
        EXPECT_EQ(rows, std::ranges::upper_bound(ends, size) - ends.begin() - 1)
            << size << " bytes";
    }
}

/// What a run leaves that is killed with one job's end published, and another's only in the
/// journal.
class KilledRunTest : public RecordTest {
protected:
    KilledRunTest() {
        {
            Recorder recorder(folder);
            recorder.add(RunRow{.start = 1});
            end_job(recorder, "published");
            recorder.start_publishing();
            published = read_system_file(folder.record()).value_or("");
            published_end = file_size(folder.journal());
            end_job(recorder, "later");
            outcomes_end = file_size(folder.journal());
            recorder.add(SiteRow{"pue", "1.2"});
            recorder.flush();
        }
        journal = read_system_file(folder.journal()).value_or("");
        owner = read_system_file(folder.root / "run.owner").value_or("");
    }

    void end_job(Recorder& recorder, const std::string& name) {
        const auto job = id_at<JobId>(jobs++);
        recorder.add(JobRow{.job = job, .name = name, .state = JobState::running});
        recorder.add(AttemptRow{.job = job, .state = JobState::succeeded, .start = 2, .end = 3});
        recorder.flush();
    }

    /// False if it is refused. Otherwise both jobs must still have succeeded.
    bool resumes_with(const std::string& harmed_journal) {
        remove_all(folder.root);
        write_file(folder.journal(), harmed_journal);
        write_file(folder.record(), published);
        write_file(folder.root / "run.owner", owner);
        RunState past;
        try {
            const Recorder recorder(folder, &past);
        } catch (const InputError&) {
            EXPECT_EQ(read_system_file(folder.record()), published);
            return false;
        }
        const auto state = [](const JobHistory& job) { return job.last_attempt.value().state; };
        EXPECT_EQ(std::ranges::count(past.jobs, JobState::succeeded, state), 2);
        return true;
    }

    std::size_t jobs = 0;
    std::string journal;
    std::string published;
    std::string owner;
    std::uintmax_t published_end = 0;
    std::uintmax_t outcomes_end = 0;
};

TEST_F(KilledRunTest, ACutIsATornTailOnlyPastTheLastOutcome) {
    for (std::size_t size = 0; size <= journal.size();
         size += size + 100 < published_end ? 97 : 1) {
        ASSERT_EQ(resumes_with(journal.substr(0, size)), size >= outcomes_end) << size;
    }
}

TEST_F(KilledRunTest, AFlippedBitIsRestoredIfItWasPublishedAndElseRefused) {
    Random random(1);
    for (std::size_t at = 0; at < journal.size();
         at += at > 20 && at < published_end ? 1 + random.below(160) : 1) {
        std::string flipped = journal;
        flipped[at] = static_cast<char>(flipped[at] ^ (1 << random.below(8)));
        ASSERT_EQ(resumes_with(flipped), at < published_end) << at;
    }
}

TEST_F(KilledRunTest, ZerosThatACrashLeavesAreATornTail) {
    EXPECT_TRUE(resumes_with(journal + std::string(5000, '\0')));
}

TEST_F(RecordTest, TwoRunsCannotShareAFolder) {
    const Recorder first(folder);

    EXPECT_THAT(complaint_of([&] { const Recorder second(folder); }),
                HasSubstr("already holds a run"));
    EXPECT_TRUE(has_live_owner(folder.root));
}

TEST_F(RecordTest, AFileThatIsNoRecordIsRefused) {
    write_file(folder.record(), "not HDF5");

    EXPECT_THAT(complaint_of([&] { const RecordReader reader(folder.root); }),
                HasSubstr("not a record of berth's"));
}

TEST(FolderName, KeepsAnyNameInsideTheRunsFolderAndApartFromOthers) {
    EXPECT_EQ(folder_name("../a b"), "%2E.%2Fa%20b");
    EXPECT_EQ(folder_name("lr=0.1,seed=2"), "lr=0.1,seed=2");
    EXPECT_LT(folder_name(std::string(900, 'x')).size(), 255);
    EXPECT_NE(folder_name(std::string(900, 'x')), folder_name(std::string(901, 'x')));
}

TEST(RowDecoder, RefusesEveryTruncationOfARow) {
    std::string bytes;
    RowEncoder().encode(JobRow{.name = "job", .ranks = 3}, bytes);
    RowDecoder decoder(current_schema());
    const OnRow check = [](const Row& row) { EXPECT_EQ(std::get<JobRow>(row).ranks, 3); };

    decoder.decode(bytes, check);
    for (std::size_t size = 1; size < bytes.size(); ++size) {
        EXPECT_THROW(decoder.decode(bytes.substr(0, size), check), MalformedRow);
    }
}

}  // namespace
}  // namespace berth::record
