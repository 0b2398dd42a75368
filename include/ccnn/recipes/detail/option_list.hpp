// The conditional models' options, as a list.
#pragma once

#include "ccnn/recipes/options.hpp"
#include "ccnn/train/detail/run.hpp"

namespace ccnn::detail {

CCNN_API OptionList options_of(ConditionalOptions& options, Table<ConditionalInfo> const& models);

/// Throws an OptionError if the options do not fit together.
CCNN_API void check_options(ConditionalOptions options, Table<ConditionalInfo> const& models);

}  // namespace ccnn::detail

#ifndef CCNN_COMPILED
#include "ccnn/recipes/detail/option_list-inl.hpp"
#endif
