// Opens a socket to the server, and takes it through the transport's handshake.
#pragma once

#include <openssl/types.h>
#include <unistd.h>

#include <memory>
#include <span>
#include <string>
#include <string_view>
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
  Descriptor socket;         // blocking, with a timeout on reads
  std::string unread;        // what came after the handshake
  std::shared_ptr<SSL> tls;  // null without TLS

  // Like the system calls, also in what they leave in errno.
  ssize_t send(std::string_view bytes) const;
  ssize_t receive(std::span<char> buffer) const;
};

// Throws std::runtime_error if the server cannot be reached or refuses.
Dialled dial(const Options& options);

// The same in two halves, so that many handshakes can be under way at once.
Dialled begin_dial(const Options& options);
Dialled finish_dial(const Options& options, Dialled dialled);

}  // namespace wampload
