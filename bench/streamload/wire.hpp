// A blocking TCP connection to a server on 127.0.0.1. All of the program runs on one thread, and
// every failure throws std::runtime_error.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace streamload {

class Wire {
 public:
  explicit Wire(std::uint16_t port);
  Wire(const Wire&) = delete;
  Wire& operator=(const Wire&) = delete;
  ~Wire();

  // What is put is sent when a read would have to wait, so that a window goes out in one write.
  void put(std::string_view bytes) { output_ += bytes; }
  // Each result lasts until the next read.
  std::string_view take(std::size_t size);
  std::string_view take_line();

 private:
  void exchange();

  int socket_;
  std::string output_;
  std::string input_;
  std::size_t taken_ = 0;
};

}  // namespace streamload
