// The exceptions that the library throws. Every message names the operation and the cause.
#pragma once

#include <sstream>
#include <stdexcept>
#include <string>

#include "ccnn/core/config.hpp"

namespace ccnn {

/// The base of them all; also thrown for an option out of range or calls in the wrong order.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Arguments whose shapes or layouts do not fit together.
class ShapeError : public Error {
 public:
  using Error::Error;
};

/// NaN or infinity where a number is needed.
class NumericError : public Error {
 public:
  using Error::Error;
};

/// A file that is missing, unreadable or malformed.
class FileError : public Error {
 public:
  using Error::Error;
};

/// No driver, no device, no memory, or a failed vendor call.
class BackendError : public Error {
 public:
  using Error::Error;
};

namespace detail {

/// A part of a message. Its type is erased, so that a new message costs little to compile.
struct TextPart {
  void const* value;
  void (*write)(std::ostream&, void const*);

  template <class Value>
  TextPart(Value const& part) : value(static_cast<void const*>(&part)), write(write_as<Value>) {}

  template <class Value>
  static void write_as(std::ostream& stream, void const* erased) {
    stream << *static_cast<Value const*>(erased);
  }
};

__attribute__((noinline)) inline std::string joined(std::initializer_list<TextPart> parts) {
  std::ostringstream stream;
  for (TextPart const& part : parts) part.write(stream, part.value);
  return stream.str();
}

template <class Kind>
[[noreturn]] __attribute__((noinline, cold)) void raise(std::initializer_list<TextPart> parts) {
  throw Kind(joined(parts));
}

/// Literals and manipulators become pointers, and the rest is not copied.
template <class T>
using Decayed = std::conditional_t<std::is_class_v<T>, T const&, std::decay_t<T const>>;

template <class... Parts>
std::string text(Parts const&... parts) {
  return joined({TextPart(static_cast<Decayed<Parts>>(parts))...});
}

template <class Kind = Error, class... Parts>
// NOLINTNEXTLINE(performance-unnecessary-value-param): so that all literals are one type.
[[noreturn]] __attribute__((noinline, cold)) void fail(Parts... parts) {
  raise<Kind>({parts...});
}

/// Checks in release builds too. The message is only put together on failure.
template <class Kind = Error, class... Parts>
CCNN_INLINE void require(bool holds, Parts const&... parts) {
  if (!holds) fail<Kind>(parts...);
}

}  // namespace detail
}  // namespace ccnn
