#include "grassmann/grassmann.hpp"

namespace grassmann {
GRASSMANN_LAYERS(template);
}
