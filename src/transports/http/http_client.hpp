// Makes HTTP and HTTPS requests on a thread of its own, which the first request starts. Owned by
// its event loop's thread, where the callbacks run.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/expected.hpp"
#include "transports/io/event_loop.hpp"

namespace spillway::transports {

// It follows no redirect, and uses no proxy from the environment, so only `url` is called.
class HttpClient {
 public:
  struct Request {
    std::string url;
    std::optional<std::string> body;   // makes it a POST
    std::vector<std::string> headers;  // each "Name: value", on one line
    std::chrono::milliseconds timeout{10'000};
    std::size_t max_body = 0;  // a longer response fails; with zero the body is discarded
    std::string ca_file;       // the authorities to trust, in place of the system's
  };
  struct Response {
    int status = 0;
    std::string body;
    std::optional<std::chrono::seconds> retry_after;
  };
  using Callback = std::function<void(Expected<Response>)>;

  explicit HttpClient(EventLoop& loop);
  // Abandons the pending requests, without running their callbacks.
  ~HttpClient();

  void send(Request request, Callback callback);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

// Fails unless `url` is an absolute http:// or https:// URL. The result is its host.
Expected<std::string> host_of_http_url(const std::string& url);

}  // namespace spillway::transports
