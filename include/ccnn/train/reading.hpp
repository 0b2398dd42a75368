// Reads the data that a recipe's options describe.
#pragma once

#include "ccnn/io/dataset.hpp"
#include "ccnn/io/files/detail/replacement.hpp"
#include "ccnn/io/model_file.hpp"
#include "ccnn/io/splits/describe.hpp"
#include "ccnn/train/callbacks.hpp"
#include "ccnn/train/data_summary.hpp"
#include "ccnn/train/options.hpp"

namespace ccnn {

/// For read_dataset() and survey_dataset(). A training that `saving` resumes keeps its splits.
[[nodiscard]] inline DatasetOptions dataset_options(DataOptions const& data,
                                                    ImageFormat const& format, std::uint64_t seed,
                                                    SavingOptions const& saving = {}) {
  return {format,
          data.validation,
          seed,
          data.skip_bad_images,
          data.train_on_all,
          data.exact_copies,
          detail::resumes_version_0_1(saving)};
}

namespace detail {

/// A training goes on with the decoder that it began with, or it would be on other pixels.
inline ImageFormat format_to_resume(ImageFormat format, SavingOptions const& saving) {
  if (auto const checkpoint = Replacement(saving.folder).newest("checkpoint.safetensors");
      saving.resume && has_file(checkpoint)) {
    ImageFormat const begun = ModelFile(checkpoint).info().format;
    format.stb_jpeg = begun.stb_jpeg;
    format.all_16_bits = begun.all_16_bits;
  }
  return format;
}

/// Passes the data on, once the first process has described it.
template <class Data>
Data announced(Data data, Callbacks const& callbacks, auto const* processes) {
  if (!callbacks.on_message || (processes != nullptr && processes->index() != 0)) return data;
  for (auto const& line : describe(data)) callbacks.on_message(line);
  return data;
}

}  // namespace detail
}  // namespace ccnn
