// The built-in replicas: a model behind the inference protocol, for the front end alone.
#pragma once

#include <functional>
#include <memory>

#include "wire/inference/signature.hpp"
#include "workloads/programs/programs.hpp"

namespace berth::workloads {

/// One loaded copy of a model, which makes one call at a time.
class Model {
public:
    virtual ~Model() = default;

    /// Its name and versions are left to the caller.
    [[nodiscard]] virtual wire::Metadata describe() const = 0;

    /// The inputs fit the signature. Throws ProtocolError for those that still will not do.
    [[nodiscard]] virtual wire::Tensors run(const wire::Tensors& inputs) = 0;
};

/// It is told how many copies will share the slot.
using LoadModel =
    std::function<std::unique_ptr<Model>(const std::string& path, std::size_t copies)>;

/// Returns once it has been asked to stop and the front end has hung up.
int serve_model(const Arguments& arguments, const LoadModel& load);

}  // namespace berth::workloads
