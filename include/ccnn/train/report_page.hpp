// A review as one HTML page, which needs no other file, no script and no network.
#pragma once

#include "ccnn/train/review.hpp"

namespace ccnn {

/// It shows the curves, the worst mistakes, the accuracy by class and the confusion matrix; and for
/// a tree each leaf's images, with a table of leaf against view.
CCNN_API void write_report_page(std::filesystem::path const& path, Review const& review);

}  // namespace ccnn

#ifndef CCNN_COMPILED
#include "ccnn/train/detail/report_page-inl.hpp"
#endif
