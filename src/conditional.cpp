#include "ccnn/recipes/conditional.hpp"
#include "ccnn/recipes/detail/options-inl.hpp"
#include "ccnn/recipes/detail/verification-inl.hpp"

namespace ccnn {
CCNN_RECIPES(template);
}
