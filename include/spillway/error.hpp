// A WAMP error: what a refused request throws, and what a procedure throws to refuse a call.
#pragma once

#include <memory>
#include <spillway/value.hpp>
#include <stdexcept>
#include <string>

namespace spillway {

class Error : public std::runtime_error {
 public:
  // `Error("shop.error.sold_out", "no more tea")`. what() gives the URI and the message.
  explicit Error(std::string uri, Value args = {}, Value kwargs = {});

  const std::string& uri() const;
  // The first argument if that is text, and else empty.
  std::string message() const;
  const Value& args() const;
  const Value& kwargs() const;

 private:
  struct Data;
  std::shared_ptr<const Data> data_;
};

}  // namespace spillway
