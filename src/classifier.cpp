#include "grassmann/recipes/classifier.hpp"

namespace grassmann {
GRASSMANN_RECIPES(template);
}
