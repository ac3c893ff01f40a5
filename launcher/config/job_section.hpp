#pragma once

#include <optional>
#include <string>
#include <vector>

#include "launcher/config/toml_file.hpp"

namespace berth::launcher {

/// One [[job]] table, with [defaults] behind it.
class JobSection {
public:
    /// Refuses unknown keys, and a job without a name.
    JobSection(Setting own, std::optional<Setting> defaults);

    /// A [study], which has `own_keys` too, needs no name, and stands alone.
    [[nodiscard]] static JobSection of_trials(Setting study, const Words& own_keys);

    /// A [[variant]], which has `own_keys` and those that suit a job of one rank with no end.
    [[nodiscard]] static JobSection of_replicas(Setting variant, const Words& own_keys);

    /// Where its placeholders' values come from, as in "its sweep".
    [[nodiscard]] std::string_view source_of_values() const { return source_of_values_; }

    [[nodiscard]] const std::string& name() const { return name_; }
    [[nodiscard]] bool is_variant() const { return noun_ == "variant"; }

    /// The line with its name, which is what a reader will look for.
    [[nodiscard]] Where where() const { return own_.find("name").value_or(own_).where(); }
    [[nodiscard]] bool sets(std::string_view key) const { return own_.find(key).has_value(); }
    [[nodiscard]] std::optional<Setting> find(std::string_view key) const;

    /// The default and then the job's own, as far as they exist.
    [[nodiscard]] std::vector<Setting> find_both(std::string_view key) const;

    /// As in `jobs.toml:3: job "train" ` and then the problem.
    [[noreturn]] void reject(const Where& where, std::string_view problem) const;

private:
    JobSection(Setting own, std::string name, std::string_view source_of_values)
        : own_(std::move(own)), name_(std::move(name)), source_of_values_(source_of_values) {}

    void read_name(const Setting& name);

    Setting own_;
    std::optional<Setting> defaults_;
    std::string name_;
    std::string_view noun_ = "job";
    std::string_view source_of_values_ = "its sweep";
};

/// `place` is as in "[defaults]".
void require_job_keys(const Setting& table, std::string_view place);

}  // namespace berth::launcher
