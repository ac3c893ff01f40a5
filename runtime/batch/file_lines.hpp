#pragma once

#include <functional>

#include "base/descriptor.hpp"
#include "base/input/text_file.hpp"

namespace berth::runtime {

struct FileLine {
    std::string_view text;  ///< Without a byte-order mark, blanks at its ends, or its line end.
    std::uint64_t offset = 0;
    std::size_t number = 0;
    bool is_ended = true;  ///< The last line may have no newline.
};

/// Visits the lines that are not blank, of a file of any size. Throws InputError if the file cannot
/// be read, or at a line of over `longest` bytes; `remedy` is for that.
void each_line(const Descriptor& file, const std::string& name, std::size_t longest,
               std::string_view remedy, const std::function<void(const FileLine&)>& visit);

}  // namespace berth::runtime
