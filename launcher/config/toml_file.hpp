// Typed reading of a user's TOML, in which every complaint names the file, the line and the key.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <toml++/toml.h>

#include "base/input/text_file.hpp"
#include "base/input/timestamps.hpp"
#include "base/suggest.hpp"
#include "policies/core/named.hpp"
#include "policies/core/time.hpp"

namespace berth::launcher {

class TomlFile;

/// One value. Each accessor throws InputError for a value of another type. The file must outlive
/// its settings.
class Setting {
public:
    Setting(const TomlFile& file, std::string_view key, const toml::node& node)
        : file_(&file), key_(std::make_shared<const std::string>(key)), node_(&node) {}

    [[nodiscard]] const std::string& key() const { return *key_; }
    [[nodiscard]] Where where() const;
    [[nodiscard]] bool is_list() const { return node_->is_array(); }
    [[nodiscard]] bool is_text() const { return node_->is_string(); }
    [[nodiscard]] bool is_table() const { return node_->is_table(); }
    [[nodiscard]] bool is_real() const { return node_->is_floating_point(); }
    [[nodiscard]] bool is_in_braces() const { return is_table() && node_->as_table()->is_inline(); }
    [[nodiscard]] bool stands_before(const Setting& other) const {
        return node_->source().begin < other.node_->source().begin;
    }
    [[nodiscard]] Setting under_key(std::string_view key) const { return {*file_, key, *node_}; }

    [[nodiscard]] std::string text() const;
    [[nodiscard]] bool flag() const;
    [[nodiscard]] int whole_number(int least) const;
    [[nodiscard]] double number(double least) const;
    [[nodiscard]] std::optional<double> any_number() const { return node_->value<double>(); }
    [[nodiscard]] Seconds duration() const;
    [[nodiscard]] Seconds positive_duration() const;
    [[nodiscard]] std::uint64_t bytes() const;

    /// The value as a date, quoted or not, or else nothing. A date with no offset is in `zone`.
    [[nodiscard]] std::optional<Time> instant(const std::optional<TimeZone>& zone) const;

    /// Text that is one of `choices`, in any case.
    [[nodiscard]] std::string one_of(const Words& choices) const;

    template <Named Enum>
    [[nodiscard]] Enum choice() const {
        constexpr auto names = names_of(Enum{});
        return from_name<Enum>(one_of({names.begin(), names.end()})).value_or(Enum{});
    }

    /// Text, or a number or boolean as it was typed: 1e-3 and 3.10 stay so.
    [[nodiscard]] std::string word() const;

    /// Like `word`, but to be handed to a program: 0x10, 1_000 and dates stay so too.
    [[nodiscard]] std::string as_typed() const;

    /// The value on one line, as TOML that means the same.
    [[nodiscard]] std::string as_toml() const;

    /// How much the value holds, at any depth. A placeholder counts as a value.
    struct Extent {
        double values = 0;
        double bytes = 0;
    };
    [[nodiscard]] Extent extent() const;

    /// The items of a list. Anything else counts as a list of itself.
    [[nodiscard]] std::vector<Setting> items() const;

    /// The entries of a table, in the file's order.
    [[nodiscard]] std::vector<Setting> entries() const;
    [[nodiscard]] std::optional<Setting> find(std::string_view key) const;

    /// Refuses any other key of a table; `place` is as in "[site]".
    void allow_only(const Words& keys, std::string_view place) const;

    /// Throws InputError with "jobs.toml:3: ranks " and then the problem.
    [[noreturn]] void reject(std::string_view problem) const;

private:
    [[nodiscard]] const toml::table& table() const;

    const TomlFile* file_;
    std::shared_ptr<const std::string> key_;  ///< A list's items share its key, which may be long.
    const toml::node* node_;
};

class TomlFile {
public:
    /// Text that stands for a command line has no name, and complaints then give no place.
    TomlFile(std::string name, std::string_view text);

    [[nodiscard]] Setting root() const { return {*this, "", root_}; }

private:
    friend Setting;

    /// The number or date that starts here.
    [[nodiscard]] std::string unquoted_at(toml::source_position start) const;

    std::string name_;
    toml::table root_;
    std::string characters_;  ///< The text with one byte a character, as toml++ counts columns.
    std::vector<std::size_t> line_starts_{0};
};

/// `text` as a TOML string on one line.
[[nodiscard]] std::string toml_string(std::string_view text);

}  // namespace berth::launcher
