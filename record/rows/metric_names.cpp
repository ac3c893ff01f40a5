#include "record/rows/metric_names.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace berth::record {

bool is_named_like_a_result(std::string_view metric) {
    static const Words results = split(
        "acc acc1 acc5 accuracy auc auroc bleu bpb bpc cer correlation dice err error f1 fid iou "
        "loss mae map mape mcc miou mrr mse ndcg nll pearson perplexity ppl precision psnr r2 "
        "recall return rew reward rmse rouge rouge1 rouge2 rougel score spearman ssim top1 top5 "
        "wer");
    const std::string name = lower_case(metric);
    return std::ranges::any_of(split(name, "_/.-@()"),
                               [](std::string_view word) { return is_listed(word, results); });
}

}  // namespace berth::record
