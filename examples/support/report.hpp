// A program's report: one JSON object, printed as it is or as a short table.
#pragma once

#include <nlohmann/json.hpp>

#include "support/training_result.hpp"

namespace examples {

using Report = nlohmann::ordered_json;

Report report_of(TrainingResult const& result, ccnn::Dataset const& data);

void print(Report const& report, CommonOptions const& options);

}  // namespace examples
