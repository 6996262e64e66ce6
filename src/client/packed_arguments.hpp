// The arguments of a message that is about to be sent, encoded. Usual ones cost no allocation.
// One thread at a time.
#pragma once

#include <spillway/error.hpp>

#include "wamp/buffer.hpp"
#include "wamp/payload.hpp"

namespace spillway::client {

Error cannot_encode(Serializer serializer);

class PackedArguments {
 public:
  // `args` that is neither a list nor null is the only argument. Throws Error for what the
  // serializer cannot hold.
  PackedArguments(Serializer serializer, const Value& args, const Value& kwargs);

  wamp::Payload view() const {
    return {serializer_, bytes_.view().substr(0, args_size_), bytes_.view().substr(args_size_)};
  }

 private:
  void add(const Value& part);

  Serializer serializer_;
  std::size_t args_size_ = 0;
  wamp::Buffer bytes_;
};

}  // namespace spillway::client
