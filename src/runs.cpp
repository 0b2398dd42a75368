#include "ccnn/train/detail/report_page-inl.hpp"
#include "ccnn/train/detail/review-inl.hpp"
#include "ccnn/train/detail/run-inl.hpp"
#include "grassmann/recipes/detail/classifier-inl.hpp"
#include "grassmann/recipes/detail/extend-inl.hpp"
#include "grassmann/recipes/detail/options-inl.hpp"

template void ccnn::detail::record_data(SavingOptions&, Dataset const&);
template void ccnn::detail::record_data(SavingOptions&, Catalogue const&);
template void ccnn::detail::record_data(SavingOptions&, PairList const&);
