// Sealing, compaction, finishing and migration, with limits so low that a few thousand rows go
// through all of them. A copy of the folder from before each change to it is what a kill leaves.
#include <deque>
#include <set>

#include <gmock/gmock.h>
#include <zlib.h>

#include "base/codec.hpp"
#include "policies/core/random.hpp"
#include "record/storage/record_reader.hpp"
#include "record/storage/recorder.hpp"
#include "record/storage/recovery.hpp"
#include "record/storage/run_watch.hpp"
#include "record/storage/table_io.hpp"
#include "tests/support/files.hpp"

namespace berth::record {
namespace {

constexpr StorageLimits low_limits{.most_plain_samples = 100,
                                   .least_tail_bytes = 2000,
                                   .most_bytes_joined_in_haste = 0,
                                   .least_merged = 2,
                                   .most_merged = 2,
                                   .most_of_level_1 = 1};

/// Each table's rows, encoded so that NaN equals NaN.
using Contents = std::map<std::size_t, std::vector<std::string>>;

std::string encoded(const Row& row) {
    std::string bytes;
    RowEncoder().encode(row, bytes);
    return bytes;
}

Contents contents_of(const RecordReader& reader) {
    Contents contents;
    for (const Table& table : tables()) {
        std::visit(
            [&]<typename RowType>(const RowType& /*tag*/) {
                reader.for_each<RowType>(
                    [&](const Row& row) { contents[row.index()].push_back(encoded(row)); });
            },
            table.blank);
    }
    return contents;
}

Contents contents_in(const std::filesystem::path& path) {
    return contents_of(RecordReader(path));
}

/// What a state has from samples.
std::string samples_in(const RunState& state) {
    std::string text;
    for (const JobHistory& job : state.jobs) {
        text += ::testing::PrintToString(std::tuple(job.step, job.highest_step, job.metrics));
    }
    for (const auto& [meter, reading] : state.last_readings) text += encoded(reading);
    for (const auto& [slot, use] : state.last_cpu_use) text += encoded(use);
    return text;
}

/// Makes up a run of two jobs, and keeps what its record must hold.
class MadeUpRun {
public:
    explicit MadeUpRun(std::uint64_t seed) : random_(seed) {}

    std::vector<Row> opening() {
        revise(RunRow{.start = 1}, 0);
        for (std::int32_t metric = 0; metric < 6; ++metric) {
            append(MetricNameRow{metric, metric == 1 ? "own name" : "m" + std::to_string(metric)});
        }
        for (std::size_t job = 0; job < 2; ++job) {
            revise(JobRow{.job = id_at<JobId>(job), .name = "job"}, job);
            revise(AttemptRow{.job = id_at<JobId>(job), .start = 2}, job);
        }
        return std::exchange(rows_, {});
    }

    std::vector<Row> steps(std::size_t count) {
        for (std::size_t i = 0; i < count; ++i) {
            const RankId rank{id_at<JobId>(random_.below(2)), 0, draw(2)};
            const Time now = ++now_;
            append(StepRow{rank, draw(1000), now, random_.fraction()});
            append(MetricRow{rank, draw(1000), draw(6), random_.normal()});
            if (i % 4 != 0) continue;
            append(EnergyRow{id_at<MeterId>(random_.below(3)), now - 1, now, draw(1 << 30)});
            append(CpuUseRow{id_at<SlotId>(random_.below(3)), now - 1, now, random_.fraction()});
            append(TrafficRow{.start = now, .variant = i % 8 == 0 ? "größer" : ""});
            revise(BudgetRow{.spent = now}, 0);
        }
        return std::exchange(rows_, {});
    }

    /// Jobs that have ended, of which one has a long log.
    std::vector<Row> past_jobs(std::size_t count) {
        for (const JobId job : JobRange{2, 2 + count}) {
            const std::size_t place = index_of(job);
            const std::string name = "größe-" + std::to_string(place);
            revise(JobRow{.job = job, .name = name, .command = std::string(300, 'c') + name},
                   place);
            revise(AttemptRow{.job = job,
                              .state = JobState::succeeded,
                              .start = 2,
                              .end = 2,
                              .log_tail = std::string(place == 9 ? 3000 : 0, 't')},
                   place);
        }
        return std::exchange(rows_, {});
    }

    std::vector<Row> ending(LegState state) {
        revise(RunRow{.state = state, .start = 1, .end = now_}, 0);
        return std::exchange(rows_, {});
    }

    Contents contents;
    RunState state;

private:
    std::int32_t draw(std::size_t limit) { return static_cast<std::int32_t>(random_.below(limit)); }
    void append(const Row& row) { revise(row, contents[row.index()].size()); }
    void revise(const Row& row, std::size_t place) {
        std::vector<std::string>& table = contents[row.index()];
        table.resize(std::max(table.size(), place + 1));
        table[place] = encoded(row);
        state.apply(row);
        rows_.push_back(row);
    }

    Random random_;
    Time now_ = 2;
    std::vector<Row> rows_;
};

class StorageTest : public ::testing::Test {
protected:
    struct Kill {
        RunFolder folder;
        Contents contents;
        std::string samples;
    };

    StorageTest() {
        create_directories(folder.root);
        journal = std::make_unique<JournalWriter>(folder.journal());
        write(run.opening());
    }

    void write(const std::vector<Row>& rows) {
        for (const Row& row : rows) journal->append(row);
        ASSERT_TRUE(journal->flush());
    }

    void publish_steps(std::size_t turns, std::size_t steps = 60) {
        for (std::size_t turn = 0; turn < turns; ++turn) {
            write(run.steps(steps));
            publisher.merge_if_due({});
            publisher.publish(*journal);
        }
    }

    void close(LegState state) {
        write(run.ending(state));
        publisher.close(*journal);
    }

    RunFolder copy_of_folder() {
        const RunFolder copy{scratch.path() / std::to_string(++copies)};
        std::filesystem::copy(folder.root, copy.root, std::filesystem::copy_options::recursive);
        return copy;
    }

    void note_kill() {
        if (notes_kills) kills.push_back({copy_of_folder(), run.contents, samples_in(run.state)});
    }

    static void expect_whole_and_resumable(Kill kill) {
        SCOPED_TRACE(kill.folder.root.filename());
        berth::testing::write_file(kill.folder.root / "run.owner", "host kernel 0 0 0 0 0 0");
        ASSERT_TRUE(contents_in(kill.folder.root) == kill.contents);
        EXPECT_EQ(samples_in(RunWatch(kill.folder).state()), kill.samples);
        {
            RunState past;
            Recorder recorder(kill.folder, &past, low_limits);
            EXPECT_EQ(samples_in(past), kill.samples);
            const Row step = StepRow{.step = 7};
            const Row leg = RunRow{.state = LegState::finished, .start = 1, .end = 9};
            recorder.add(step);
            recorder.add(leg);
            kill.contents[step.index()].push_back(encoded(step));
            kill.contents[leg.index()] = {encoded(leg)};
            recorder.finish();
        }
        EXPECT_FALSE(exists(kill.folder.segments()));
        remove(kill.folder.journal());
        EXPECT_TRUE(contents_in(kill.folder.root) == kill.contents);
    }

    [[nodiscard]] std::vector<Segment> segments() const {
        return find_segments(folder.root, journal->header().run_id);
    }

    ScratchFolder scratch;
    RunFolder folder{scratch.path() / "run"};
    MadeUpRun run{1};
    std::unique_ptr<JournalWriter> journal;
    Publisher publisher{folder, [this] { note_kill(); }, low_limits};
    bool notes_kills = false;
    std::vector<Kill> kills;
    int copies = 0;
};

TEST_F(StorageTest, AKillAtAnyPointOfSealingMergingAndFinishingLosesAndRepeatsNoRow) {
    notes_kills = true;
    publish_steps(1, 10);
    publish_steps(7);
    ASSERT_EQ(segments().front().level, top_segment_level);
    close(LegState::finished);
    note_kill();

    ASSERT_GT(kills.size(), 30);
    for (const Kill& kill : kills) expect_whole_and_resumable(kill);
}

TEST_F(StorageTest, AKillAtAnyPointAfterAFinishedRunIsResumedLosesAndRepeatsNoRow) {
    publish_steps(2);
    close(LegState::finished);
    notes_kills = true;
    publish_steps(1);
    // The whole file has become a segment as it was, with no copying.
    EXPECT_EQ(segments().size(), 2);
    close(LegState::finished);

    for (const Kill& kill : kills) expect_whole_and_resumable(kill);
}

TEST_F(StorageTest, AKillAtAnyPointOfRestoringADamagedJournalLosesAndRepeatsNoRow) {
    publish_steps(3);
    write(run.steps(5));
    std::string bytes = read_system_file(folder.journal()).value_or("");
    bytes.at(journal->header().tail_offset - 5) ^= 1;
    berth::testing::write_file(folder.journal(), bytes);

    notes_kills = true;
    const Recovery recovery = recover(folder, folder, 0, publisher, [](const Row& /*row*/) {});
    note_kill();

    EXPECT_THAT(recovery.warnings, ::testing::ElementsAre(::testing::HasSubstr("is restored")));
    for (const Kill& kill : kills) expect_whole_and_resumable(kill);
}

TEST_F(StorageTest, AKillAtAnyPointOfMigratingLosesAndRepeatsNoRow) {
    const std::filesystem::path data = std::filesystem::path(BERTH_TEST_RECORDS);
    for (const char* release : {"record-v1", "record-v2"}) {
        remove_all(folder.root);
        std::filesystem::copy(data / release, folder.root);
        const Contents contents = contents_in(folder.root);
        std::vector<RunFolder> left;
        Publisher migrator(folder, [&] { left.push_back(copy_of_folder()); },
                           {.most_plain_samples = 1});

        std::ignore = recover(folder, folder, {}, migrator, [](const Row& /*row*/) {});

        ASSERT_EQ(left.size(), 2);
        left.push_back(folder);
        for (const RunFolder& killed : left) {
            EXPECT_TRUE(contents_in(killed.root) == contents) << release;
            RunState past;
            Recorder(killed, &past).finish();
            EXPECT_FALSE(
                JournalReader(killed.journal()).header().value_or(JournalHeader{}).is_old());
            EXPECT_TRUE(contents_in(killed.root) == contents) << release;
        }
    }
}

TEST_F(StorageTest, WholeChunksAndTheirEdgesSurviveBeingCopied) {
    publish_steps(3, rows_per_block + 900);
    close(LegState::finished);
    remove(folder.journal());

    EXPECT_TRUE(contents_in(folder.root) == run.contents);
}

TEST_F(StorageTest, ALongQueueIsCompressedWhileTheLegIsLiveAndReadsTheSame) {
    write(run.past_jobs(rows_per_block + 5));
    publish_steps(2);
    const std::uintmax_t live_bytes = file_size(folder.record());
    const RunFolder killed = copy_of_folder();
    EXPECT_TRUE(contents_in(killed.root) == run.contents);
    remove(killed.journal());
    EXPECT_TRUE(contents_in(killed.root) == run.contents);
    EXPECT_EQ(samples_in(RunWatch(killed).state()), samples_in(run.state));

    close(LegState::finished);

    EXPECT_TRUE(contents_in(folder.root) == run.contents);
    EXPECT_LT(live_bytes, file_size(folder.record()) / 8);
}

TEST_F(StorageTest, TheJournalStopsGrowingAndTheSegmentsStayFew) {
    publish_steps(2);
    const std::uintmax_t early = file_size(folder.journal());

    publish_steps(12);

    EXPECT_LT(file_size(folder.journal()), early + 200);
    EXPECT_LE(std::distance(std::filesystem::directory_iterator(folder.segments()), {}), 6);
}

TEST_F(StorageTest, AnInterruptedLegLeavesItsSegmentsAsTheyAre) {
    publish_steps(2);

    close(LegState::interrupted);

    EXPECT_EQ(segments().size(), 2);
    EXPECT_FALSE(PublishedFile(folder.record()).is_whole);
    remove(folder.journal());
    EXPECT_TRUE(contents_in(folder.root) == run.contents);
    EXPECT_EQ(samples_in(RunWatch(folder).state()), samples_in(run.state));
}

TEST_F(StorageTest, AReaderKeepsItsMomentWhileTheWriterMergesAndFinishes) {
    publish_steps(2);
    write(run.steps(9));
    const Contents then = run.contents;
    const RecordReader reader(folder.root);
    ASSERT_TRUE(contents_of(reader) == then);

    publish_steps(2);
    EXPECT_TRUE(contents_of(reader) == then);
    close(LegState::finished);
    EXPECT_TRUE(contents_of(reader) == then);
}

TEST_F(StorageTest, AnEarlierVirtualFileStillReadsAfterItsSegmentsHaveGone) {
    std::deque<std::pair<Hdf5File, std::vector<std::string>>> held;
    const Table& steps = table_of<StepRow>();
    const auto expect_all_read = [&] {
        for (const auto& [file, wanted] : held) {
            std::vector<std::string> rows;
            read_rows(file.table(steps.name).value(), steps, 0, wanted.size(),
                      [&](const Row& row) { rows.push_back(encoded(row)); });
            EXPECT_TRUE(rows == wanted) << "the file with " << wanted.size() << " steps";
        }
    };
    for (int turn = 0; turn < 8; ++turn) {
        publish_steps(1);
        SCOPED_TRACE(turn);
        // Before the new file is held, as HDF5 will not open it twice with different locking.
        expect_all_read();
        held.emplace_back(Hdf5File::open(folder.record()), run.contents[steps.index]);
        if (turn != 5) continue;
        close(LegState::finished);
        expect_all_read();
    }
}

TEST_F(StorageTest, AWatchFollowsAJournalThatIsCompactedUnderIt) {
    const Ownership owner(folder.root, folder.root);
    RunWatch watch(folder);
    for (std::size_t turn = 0; turn < 12; ++turn) {
        write(run.steps(15));
        if (turn % 3 == 0) watch.refresh();
        publisher.publish(*journal);
        watch.refresh();
        ASSERT_EQ(samples_in(watch.state()), samples_in(run.state)) << turn;
        ASSERT_EQ(watch.state().metric_names.size(), 6);
    }
}

TEST_F(StorageTest, RowsThatComeDuringACompactionAreKept) {
    const RunFolder busy{scratch.path() / "busy"};
    MadeUpRun other(2);
    Recorder recorder(busy, nullptr, low_limits);
    for (const Row& row : other.opening()) recorder.add(row);
    recorder.start_publishing();
    std::set<std::uint64_t> checkpoints;
    for (int flush = 0; checkpoints.size() < 4; ++flush) {
        ASSERT_LT(flush, 100'000);
        checkpoints.insert(
            JournalReader(busy.journal()).header().value_or(JournalHeader{}).tail_position());
        for (const Row& row : other.steps(1)) recorder.add(row);
        ASSERT_TRUE(recorder.flush());
    }
    recorder.finish();

    EXPECT_TRUE(contents_in(busy.root) == other.contents);
    EXPECT_THAT(recorder.take_warnings(), ::testing::IsEmpty());
}

TEST_F(StorageTest, ADamagedOrMissingSegmentIsFound) {
    publish_steps(1, 3000);
    const std::filesystem::path segment = segments().front().path;
    std::string bytes = read_system_file(segment).value_or("");
    bytes.at(bytes.size() / 2) ^= 1;
    berth::testing::write_file(segment, bytes);
    const auto read = [&] { contents_in(folder.root); };

    EXPECT_THAT(berth::testing::complaint_of(read), ::testing::HasSubstr("is damaged"));
    remove(segment);
    EXPECT_THAT(berth::testing::complaint_of(read), ::testing::HasSubstr("run.segments"));
    EXPECT_THAT(berth::testing::complaint_of([&] {
                    RunState past;
                    const Recorder recorder(folder, &past);
                }),
                ::testing::HasSubstr("run.segments"));
}

/// A journal of another build, whose `run` has few columns and whose words are in another order.
class OtherSchemaTest : public ::testing::Test {
protected:
    void write_journal(bool has_novelties) {
        JournalHeader header = JournalHeader::empty("other");
        header.schema = {{"run",
                          {{"host", ColumnType::text, {}},
                           {"state", ColumnType::word, {"interrupted", "finished"}}}}};
        std::string batch("\0\0\3\1h\2", 6);  // rows: table 0, both columns, "h", word 1
        if (has_novelties) {
            header.schema[0].columns.push_back({"novel", ColumnType::int64, {}});
            header.schema.push_back({"novelties", {{"name", ColumnType::text, {}}}});
            batch = std::string("\0\2\1\1x\0\7\1h\2\10", 11);
        }
        header.tail_offset = header.bytes().size();
        const auto checksum =
            crc32_z(header.tail_offset, reinterpret_cast<const Bytef*>(batch.data()), batch.size());
        berth::testing::write_file(
            folder.journal(), header.bytes() +
                                  Encoder::encode(static_cast<std::uint32_t>(batch.size())) +
                                  Encoder::encode(static_cast<std::uint32_t>(checksum)) + batch);
    }

    [[nodiscard]] static Contents only_the_leg() {
        const Row leg = RunRow{.state = LegState::finished, .host = "h"};
        return {{leg.index(), {encoded(leg)}}};
    }

    ScratchFolder scratch;
    RunFolder folder{scratch.path()};
};

TEST_F(OtherSchemaTest, AMissingColumnTakesItsDefaultAndAResumeAddsIt) {
    write_journal(false);
    EXPECT_EQ(contents_in(folder.root), only_the_leg());

    RunState past;
    Recorder(folder, &past).finish();

    EXPECT_TRUE(JournalReader(folder.journal()).header().value_or(JournalHeader{}).schema ==
                current_schema());
    EXPECT_EQ(contents_in(folder.root), only_the_leg());
}

TEST_F(OtherSchemaTest, AnUnknownColumnOrTableIsSkippedButNotDroppedByAResume) {
    write_journal(true);

    EXPECT_EQ(contents_in(folder.root), only_the_leg());
    EXPECT_THAT(berth::testing::complaint_of([&] {
                    RunState past;
                    const Recorder recorder(folder, &past);
                }),
                ::testing::HasSubstr("has the column run.novel"));
}

TEST_F(OtherSchemaTest, AnHdf5TableMayLackColumnsAndHaveOthers) {
    using Type = Hdf5Column::Type;
    const Hdf5Columns columns{{"novel", "", Type::word, 2}, {"state", "", Type::word, 9}};
    Hdf5File file = Hdf5File::create(folder.record());
    file.create_table("run", columns, 1, 1, Compression::none)
        .write(columns, 0, {"xxfinished\0", 11});
    file.set_attribute(attribute::format_version, record_format_version);
    file.set_attribute(attribute::journal_position, 0);
    file.set_bytes(attribute::journal_header, JournalHeader::empty("other").bytes());
    file.close();

    const Row leg = RunRow{.state = LegState::finished};
    EXPECT_EQ(contents_in(folder.root), (Contents{{leg.index(), {encoded(leg)}}}));
}

}  // namespace
}  // namespace berth::record
