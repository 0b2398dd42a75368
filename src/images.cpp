#include "ccnn/data/detail/resize-inl.hpp"
#include "ccnn/io/detail/dataset-inl.hpp"
#include "ccnn/io/images/detail/decode-inl.hpp"
#include "ccnn/io/listings/detail/read_listing-inl.hpp"
