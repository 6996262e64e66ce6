#include "client/packed_arguments.hpp"

#include "client/errors.hpp"
#include "wamp/serializer.hpp"
#include "wamp/transcode.hpp"

namespace spillway::client {

Error cannot_encode(Serializer serializer) {
  return Error(kInvalidArgument, "the message cannot be written as " +
                                     std::string(wamp::name_of(serializer)) +
                                     ": text must be UTF-8, and numbers in JSON finite");
}

PackedArguments::PackedArguments(Serializer serializer, const Value& args, const Value& kwargs)
    : serializer_(serializer) {
  if (!kwargs.is_null() && !kwargs.is_object()) {
    throw Error(kInvalidArgument, "kwargs must be a dictionary");
  }
  if (args.is_array() || args.is_null()) {
    add(args);
  } else {
    add(Value::array({args}));
  }
  args_size_ = bytes_.size();
  add(kwargs);
}

void PackedArguments::add(const Value& part) {
  if (!part.empty() && !wamp::append(bytes_, serializer_, part)) throw cannot_encode(serializer_);
}

}  // namespace spillway::client
