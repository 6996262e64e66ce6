// Opens a socket to the server, and takes it through the transport's handshake.
#pragma once

#include <unistd.h>

#include <string>
#include <utility>

#include "options.hpp"

namespace wampload {

class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  ~Descriptor() {
    if (number_ >= 0) ::close(number_);
  }

  int get() const { return number_; }

 private:
  int number_;
};

struct Dialled {
  Descriptor socket;   // blocking, with a timeout on reads
  std::string unread;  // what came after the handshake
};

// Throws std::runtime_error if the server cannot be reached or refuses.
Dialled dial(const Options& options);

// The same in two halves, so that many handshakes can be under way at once.
Descriptor begin_dial(const Options& options);
Dialled finish_dial(const Options& options, Descriptor socket);

}  // namespace wampload
