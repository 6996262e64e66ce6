#include <spillway/error.hpp>
#include <utility>

namespace spillway {
namespace {

std::string message_in(const Value& args) {
  const Value& first = args.is_array() && !args.empty() ? args.front() : args;
  return first.is_string() ? first.get<std::string>() : std::string();
}

std::string describe(const std::string& uri, const Value& args) {
  const std::string message = message_in(args);
  return message.empty() ? uri : uri + ": " + message;
}

}  // namespace

// Shared, so that copying an exception cannot throw.
struct Error::Data {
  std::string uri;
  Value args = Value::array();
  Value kwargs = Value::object();
};

Error::Error(std::string uri, Value args, Value kwargs) : std::runtime_error(describe(uri, args)) {
  auto data = std::make_shared<Data>();
  data->uri = std::move(uri);
  if (args.is_array()) {
    data->args = std::move(args);
  } else if (!args.is_null()) {
    data->args.push_back(std::move(args));
  }
  if (!kwargs.is_null()) data->kwargs = std::move(kwargs);
  data_ = std::move(data);
}

const std::string& Error::uri() const { return data_->uri; }
std::string Error::message() const { return message_in(data_->args); }
const Value& Error::args() const { return data_->args; }
const Value& Error::kwargs() const { return data_->kwargs; }

}  // namespace spillway
