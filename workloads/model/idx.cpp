// IDX: two zero bytes, the cells' type, the number of dimensions, each dimension's size as a
// big-endian 32-bit number, and then the cells.
#include <algorithm>
#include <memory>

#include <fmt/format.h>
#include <zlib.h>

#include "workloads/client/errors.hpp"
#include "workloads/model/dataset.hpp"

namespace berth::workloads {
namespace {

constexpr std::uint8_t unsigned_byte_type = 0x08;
constexpr double most_cells = 0x1p36;

/// zlib reads a file that is not compressed as it is.
class IdxFile {
public:
    explicit IdxFile(std::filesystem::path path)
        : path_(std::move(path)), file_(gzopen(path_.c_str(), "rb"), gzclose) {
        if (!file_) {
            throw BadInput(
                fmt::format("{}: cannot be read: {}", path_.string(), last_system_error()));
        }
        const std::vector<std::uint8_t> magic = read(4);
        if (magic[0] != 0 || magic[1] != 0 || magic[2] != unsigned_byte_type || magic[3] == 0) {
            reject("is not an IDX file of unsigned bytes");
        }
        double cells = 1;
        for (std::size_t dimension = 0; dimension < magic[3]; ++dimension) {
            std::size_t size = 0;
            for (const std::uint8_t byte : read(4)) size = (size << 8U) | byte;
            if (dimension == 0) count_ = size;
            cells *= static_cast<double>(size);
        }
        if (cells == 0) reject("holds no samples");
        if (cells > most_cells) reject("claims to hold more than the limit of 64 GiB");
        cells_ = static_cast<std::size_t>(cells);
    }

    [[nodiscard]] std::size_t count() const { return count_; }
    [[nodiscard]] std::size_t cells_per_sample() const { return cells_ / count_; }

    [[nodiscard]] std::vector<std::uint8_t> read_cells() {
        std::vector<std::uint8_t> cells = read(cells_);
        // Reading on to the end makes zlib compare its checksum.
        int status = Z_OK;
        const bool has_more = gzgetc(file_.get()) != -1;
        gzerror(file_.get(), &status);
        if (has_more || status != Z_OK) reject("is damaged");
        return cells;
    }

    [[noreturn]] void reject(std::string_view problem) const {
        throw BadInput(fmt::format("{}: {}; fetch or write it again", path_.string(), problem));
    }

private:
    /// Grows as the bytes arrive, so that a header that lies costs no memory.
    std::vector<std::uint8_t> read(std::size_t count) {
        constexpr std::size_t piece = std::size_t{1} << 26U;
        std::vector<std::uint8_t> bytes;
        while (bytes.size() < count) {
            const std::size_t done = bytes.size();
            bytes.resize(std::min(count, done + piece));
            if (gzfread(&bytes[done], 1, bytes.size() - done, file_.get()) < bytes.size() - done) {
                reject("is cut short or damaged");
            }
        }
        return bytes;
    }

    std::filesystem::path path_;
    std::unique_ptr<gzFile_s, int (*)(gzFile)> file_;
    std::size_t count_ = 0;
    std::size_t cells_ = 0;
};

IdxFile open_idx(const std::filesystem::path& folder, std::string_view stem,
                 std::string_view format) {
    // Some archivers unpack the name with a dot before "idx".
    for (const char joint : {'-', '.'}) {
        for (const char* ending : {"", ".gz"}) {
            const std::filesystem::path path =
                folder / fmt::format("{}{}{}{}", stem, joint, format, ending);
            std::error_code unreadable;
            if (is_regular_file(path, unreadable)) return IdxFile(path);
        }
    }
    throw BadInput(fmt::format(
        "{}: has no {}-{}, with or without .gz; give --data the folder of an MNIST-style data set",
        folder.string(), stem, format));
}

}  // namespace

Dataset read_idx_dataset(const std::filesystem::path& folder, Split split) {
    const std::string prefix = split == Split::train ? "train" : "t10k";
    IdxFile images = open_idx(folder, prefix + "-images", "idx3-ubyte");
    IdxFile labels = open_idx(folder, prefix + "-labels", "idx1-ubyte");
    if (labels.count() != images.count() || labels.cells_per_sample() != 1) {
        labels.reject(
            fmt::format("does not have one label for each of the {} images", images.count()));
    }
    return {images.cells_per_sample(), images.read_cells(), labels.read_cells()};
}

}  // namespace berth::workloads
