// The values that layers keep from a forward pass for the backward pass, as a stack of bytes. Each
// is followed by a label, by which a restore() that does not match its save() is caught.
#pragma once

#include <cstddef>
#include <cstring>
#include <vector>

#include "ccnn/core/view.hpp"

namespace ccnn::detail {

/// The layer at work, or nothing outside any layer.
struct LayerId {
  void const* address = nullptr;
  std::string_view kind = "the caller";
};

template <class Record>
struct ReadOnly {
  using Type = Record;
};

template <class T, int Rank, class Space>
struct ReadOnly<View<T, Rank, Space>> {
  using Type = View<T const, Rank, Space>;
};

/// A text that names the type. Unlike an address, it is the same in every shared library.
template <class Record>
std::string_view signature_with() {
  return __PRETTY_FUNCTION__;
}

class Records {
 public:
  explicit Records(std::vector<std::byte>& bytes) : bytes_(bytes) {}

  template <class Record>
  void push(Record const& record, LayerId saver) {
    append(record);
    append(Label{saver, type_of<Record>()});
  }

  template <class Record>
  [[nodiscard]] Record pop(LayerId restorer) {
    require(!bytes_.empty(), restorer.kind,
            ": this pass has nothing left to differentiate; backward() needs a training pass, one "
            "forward() for each backward(), and one save() for each restore()");
    auto const label = last<Label>();
    require(label.saver.address == restorer.address, restorer.kind,
            ": the latest value in the pass was saved by another layer, ", label.saver.kind,
            "; backward() must follow this layer's own forward(), in reverse order, and a layer "
            "must restore() just what it saved");
    require(label.type == type_of<Record>(), restorer.kind,
            ": restore() asks for another type than the latest save() gave; restore each value "
            "once, with the type that was saved, in reverse order");
    bytes_.resize(bytes_.size() - sizeof label);
    auto const record = last<Record>();
    bytes_.resize(bytes_.size() - sizeof record);
    return record;
  }

 private:
  struct Label {
    LayerId saver;
    std::string_view type;
  };

  template <class Record>
  static std::string_view type_of() {
    return signature_with<typename ReadOnly<std::remove_cv_t<Record>>::Type>();
  }

  void append(auto const& value) {
    bytes_.resize(bytes_.size() + sizeof value);
    std::memcpy(bytes_.data() + bytes_.size() - sizeof value, &value, sizeof value);
  }

  template <class Value>
  [[nodiscard]] Value last() const {
    Value value;
    std::memcpy(static_cast<void*>(&value), bytes_.data() + bytes_.size() - sizeof value,
                sizeof value);
    return value;
  }

  std::vector<std::byte>& bytes_;
};

}  // namespace ccnn::detail
