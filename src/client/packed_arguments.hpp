// The encoded arguments of an outgoing message. Small ones need no allocation. Not thread-safe.
#pragma once

#include <spillway/error.hpp>

#include "base/buffer.hpp"
#include "client/errors.hpp"
#include "wamp/codec/transcode.hpp"
#include "wamp/messages/payload.hpp"
#include "wamp/messages/serializer.hpp"

namespace spillway::client {

inline Error cannot_encode(Serializer serializer) {
  return Error(kInvalidArgument, "the message cannot be written as " +
                                     std::string(wamp::name_of(serializer)) +
                                     ": text must be UTF-8, and numbers in JSON finite");
}

class PackedArguments {
 public:
  // If `args` is neither a list nor null, it becomes the only argument. Throws Error if the
  // serializer cannot represent a value.
  PackedArguments(Serializer serializer, const Value& args, const Value& kwargs)
      : serializer_(serializer) {
    if (!kwargs.is_null() && !kwargs.is_object()) {
      throw Error(kInvalidArgument, "kwargs must be a dictionary");
    }
    args.is_array() || args.is_null() ? add(args) : add(Value::array({args}));
    args_size_ = bytes_.size();
    add(kwargs);
  }

  wamp::Payload view() const {
    return {serializer_, bytes_.view().substr(0, args_size_), bytes_.view().substr(args_size_)};
  }

 private:
  void add(const Value& part) {
    if (!part.empty() && !wamp::append(bytes_, serializer_, part)) throw cannot_encode(serializer_);
  }

  Serializer serializer_;
  std::size_t args_size_ = 0;
  Buffer bytes_;
};

}  // namespace spillway::client
