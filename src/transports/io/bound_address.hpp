// The listening sockets of one URL. Not thread-safe.
#pragma once

#include <sys/types.h>

#include <optional>
#include <utility>
#include <vector>

#include "base/descriptor.hpp"
#include "transports/url.hpp"

namespace spillway::transports {

class BoundAddress {
 public:
  // Throws std::runtime_error naming the address and the cause.
  explicit BoundAddress(Url url);
  BoundAddress(const BoundAddress&) = delete;
  BoundAddress& operator=(const BoundAddress&) = delete;
  // Removes a Unix socket's file, unless another file has replaced it.
  ~BoundAddress();

  // The URL with the port that was actually bound.
  const Url& url() const { return url_; }
  // One non-blocking socket for each address of the host.
  const std::vector<Descriptor>& sockets() const { return sockets_; }

 private:
  using FileId = std::pair<dev_t, ino_t>;

  void bind_tcp();
  void bind_unix();
  std::optional<FileId> file_at_path() const;

  Url url_;
  std::vector<Descriptor> sockets_;
  std::optional<FileId> file_;
};

}  // namespace spillway::transports
