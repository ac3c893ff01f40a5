#include "runtime/batch/batch_file.hpp"

#include <fcntl.h>

#include <algorithm>
#include <numeric>

#include <fmt/format.h>

#include "base/errors.hpp"
#include "base/suggest.hpp"
#include "policies/mixing/turns.hpp"
#include "record/folder/run_folder.hpp"
#include "runtime/batch/file_lines.hpp"
#include "runtime/llm/prompt_blocks.hpp"

namespace berth::runtime {
namespace {

constexpr std::size_t most_batch_lines = 100'000'000;

BatchLine line_at(const Where& where, std::string_view text) try {
    return BatchLine::read(text);
} catch (const wire::ProtocolError& error) {
    where.reject(error.what());
}

Descriptor open_requests(const std::filesystem::path& path) {
    Descriptor file = Descriptor::try_open(path, O_RDONLY | O_NONBLOCK);
    if (!file) throw InputError(fmt::format("{}: cannot be read: {}", path.string(), errno_text()));
    if (!is_regular_file(file.path())) {
        throw InputError(
            path.string() +
            ": is not a plain file, and a batch is read more than once; save its lines in one");
    }
    return file;
}

}  // namespace

BatchFile::BatchFile(const std::filesystem::path& path, const ServiceSetting& setting,
                     std::span<const double> shares)
    : name_(path.string()), file_(open_requests(path)) {
    Turns turns(shares.size());
    bool is_any_served = false;
    const std::size_t longest = std::min<std::size_t>(setting.limits.largest_body, UINT32_MAX);
    each_line(file_, name_, longest, "put one request on each line, or raise max_body",
              [&](const FileLine& text) {
                  const Where where{name_, text.number};
                  if (text.number > most_batch_lines) {
                      where.reject(fmt::format("a batch may have {} lines; split the file",
                                               most_batch_lines));
                  }
                  const BatchLine line = line_at(where, text.text);
                  const std::string& model = line.request.model();
                  const auto asked = setting.models.find(model.empty() ? setting.name : model);
                  std::size_t variant = no_variant;
                  if (asked != setting.models.end()) {
                      variant = asked->second ? *asked->second : turns.next(shares);
                      is_any_served = true;
                  }
                  entries_.push_back(
                      {text.offset, record::stable_hash(line.custom_id), line.fingerprint,
                       static_cast<std::uint32_t>(text.text.size()),
                       static_cast<std::uint32_t>(text.number), sketch_of(prompt_of(line.request)),
                       static_cast<std::uint8_t>(variant)});
              });
    if (entries_.empty()) Where{name_}.reject("has no requests; write one on each line");
    require_distinct_ids();
    if (is_any_served) return;
    Where{name_, entries_.front().line}.reject(fmt::format(
        "asks for the model {}, and no line asks for {} or a variant of it; give the service that "
        "name",
        in_quotes(read(entries_.front()).request.model()), in_quotes(setting.name)));
}

void BatchFile::require_distinct_ids() {
    by_id_hash_.resize(entries_.size());
    std::iota(by_id_hash_.begin(), by_id_hash_.end(), 0);
    std::ranges::sort(by_id_hash_, {},
                      [this](std::uint32_t i) { return std::pair(entries_[i].id_hash, i); });
    const Entry* first = nullptr;
    const Entry* repeat = nullptr;
    for (std::size_t i = 1; i < by_id_hash_.size(); ++i) {
        const Entry& before = entries_[by_id_hash_[i - 1]];
        const Entry& entry = entries_[by_id_hash_[i]];
        if (before.id_hash != entry.id_hash || (repeat != nullptr && repeat->line < entry.line)) {
            continue;
        }
        first = &before;
        repeat = &entry;
    }
    if (repeat == nullptr) return;
    const std::string id = read(*repeat).custom_id;
    Where{name_, repeat->line}.reject(fmt::format(
        "the custom_id {} {} line {}; give each request its own", in_quotes(id),
        id == read(*first).custom_id ? "is also on" : "has the same hash as that on", first->line));
}

BatchLine BatchFile::read(const Entry& entry) const {
    try {
        BatchLine line = BatchLine::read(file_.read_at(entry.offset, entry.bytes));
        if (line.fingerprint == entry.fingerprint &&
            record::stable_hash(line.custom_id) == entry.id_hash) {
            return line;
        }
    } catch (const wire::ProtocolError&) {  // NOLINT(bugprone-empty-catch): it was valid before
    }
    throw std::runtime_error(Where{name_, entry.line}.before(
        "the file has changed or become unreadable since the batch began; go on with --resume"));
}

bool BatchFile::mark_done(const ResultKey& result) {
    const auto found =
        std::ranges::equal_range(by_id_hash_, record::stable_hash(result.custom_id), {},
                                 [this](std::uint32_t i) { return entries_[i].id_hash; });
    if (found.empty()) return false;
    Entry& entry = entries_[found.front()];
    if (entry.fingerprint != result.fingerprint) {
        Where{name_, entry.line}.reject(fmt::format(
            "the request {} has changed since it was answered; remove its row from the results, "
            "or give another --out",
            in_quotes(result.custom_id)));
    }
    return !std::exchange(entry.is_done, true);
}

std::vector<std::uint32_t> BatchFile::order_for(std::uint8_t variant) const {
    std::vector<std::uint32_t> places;
    std::vector<PromptSketch> sketches;
    for (std::uint32_t i = 0; i < entries_.size(); ++i) {
        if (entries_[i].is_done || entries_[i].variant != variant) continue;
        places.push_back(i);
        sketches.push_back(entries_[i].sketch);
    }
    std::vector<std::uint32_t> order = batch_order(sketches);
    for (std::uint32_t& place : order) place = places[place];
    return order;
}

}  // namespace berth::runtime
