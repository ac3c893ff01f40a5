#include "record/rows/metric_names.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace berth::record {

bool is_named_like_a_result(std::string_view metric) {
    static const Words results = split(
        "loss acc accuracy ppl perplexity err f1 auc auroc mse mae rmse r2 nll bleu rouge wer "
        "reward "
        "precision recall map iou miou dice psnr ssim fid top1 top5 score");
    const std::string name = lower_case(metric);
    return std::ranges::any_of(split(name, "_/.-@()"),
                               [](std::string_view word) { return is_listed(word, results); });
}

}  // namespace berth::record
