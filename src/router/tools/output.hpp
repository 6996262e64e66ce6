// What the commands write: JSON lines to standard output, and remarks to standard error. Neither
// carries a control character of a client's. One thread at a time may write to each.
#pragma once

#include <spillway/value.hpp>
#include <string>
#include <string_view>

namespace spillway::router::tools {

// Waits until all is written. Returns the errno that prevented that, or zero.
int write_all(int descriptor, std::string_view bytes);

// Throws Stop: with success, if the reader has gone.
void print(std::string_view text);
void tell(std::string_view remark);

// A dictionary whose keys keep the order in which they are added.
class JsonLine {
 public:
  // Throws Error if WAMP's JSON cannot hold the value.
  JsonLine& add(std::string_view key, const Value& value);
  void print() const;

 private:
  std::string members_;
};

}  // namespace spillway::router::tools
