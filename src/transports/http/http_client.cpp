#include "transports/http/http_client.hpp"

#include <curl/curl.h>

#include <array>
#include <atomic>
#include <map>
#include <mutex>
#include <thread>

#include "base/log.hpp"

namespace spillway::transports {
namespace {

template <auto free>
struct FreeWith {
  void operator()(auto* pointer) const { free(pointer); }
};
template <class T, auto free>
using CurlPointer = std::unique_ptr<T, FreeWith<free>>;

// One request, from its start to its response.
class CurlTransfer {
 public:
  explicit CurlTransfer(HttpClient::Request request) : request_(std::move(request)) {
    request_.headers.emplace_back("Expect:");  // some servers never answer 100-continue
    for (const std::string& header : request_.headers) {
      headers_.reset(curl_slist_append(headers_.release(), header.c_str()));
    }
    set(CURLOPT_URL, request_.url.c_str());
    set(CURLOPT_PROTOCOLS_STR, "http,https");
    set(CURLOPT_PROXY, "");
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_QUICK_EXIT, 1L);  // a timeout does not wait for a name lookup that hangs
    set(CURLOPT_USERAGENT, "spillway");
    set(CURLOPT_HTTPHEADER, headers_.get());
    set(CURLOPT_TIMEOUT_MS, static_cast<long>(request_.timeout.count()));
    set(CURLOPT_ERRORBUFFER, error_.data());
    set(CURLOPT_WRITEFUNCTION, &on_body);
    set(CURLOPT_WRITEDATA, this);
    // With a directory of authorities too, libcurl parses the system's file for each connection.
    set(CURLOPT_CAPATH, nullptr);
    set(CURLOPT_CA_CACHE_TIMEOUT, request_.ca_file.empty() ? kSystemCaCacheSeconds : 0L);
    if (!request_.ca_file.empty()) set(CURLOPT_CAINFO, request_.ca_file.c_str());
    if (request_.body) {
      set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request_.body->size()));
      set(CURLOPT_POSTFIELDS, request_.body->data());
    }
  }
  CurlTransfer(const CurlTransfer&) = delete;
  CurlTransfer& operator=(const CurlTransfer&) = delete;

  CURL* handle() const { return handle_.get(); }

  Expected<HttpClient::Response> result(CURLcode code) {
    long status = 0;
    curl_easy_getinfo(handle(), CURLINFO_RESPONSE_CODE, &status);
    // The status counts even if a body that nobody wants is endless or late.
    const bool has_all_that_is_wanted = request_.max_body == 0 && status >= 200;
    if (code != CURLE_OK && !has_all_that_is_wanted) {
      if (code != CURLE_WRITE_ERROR)
        return Failure{error_[0] != 0 ? error_.data() : curl_easy_strerror(code)};
      return Failure{fmt::format("the response is longer than {} bytes", request_.max_body)};
    }
    HttpClient::Response response{static_cast<int>(status), std::move(body_)};
    curl_off_t seconds = 0;
    curl_easy_getinfo(handle(), CURLINFO_RETRY_AFTER, &seconds);
    if (seconds > 0) response.retry_after = std::chrono::seconds{seconds};
    return response;
  }

 private:
  // An unwanted body is read this far, so that the connection can be used again.
  static constexpr std::size_t kMaxDiscarded = std::size_t{64} << 10;
  static constexpr long kSystemCaCacheSeconds = 60;

  void set(CURLoption option, auto value) { curl_easy_setopt(handle(), option, value); }

  static std::size_t on_body(char* bytes, std::size_t /*one*/, std::size_t size, void* transfer) {
    auto& self = *static_cast<CurlTransfer*>(transfer);
    self.received_ += size;
    if (self.request_.max_body == 0) return self.received_ <= kMaxDiscarded ? size : 0;
    if (self.received_ > self.request_.max_body) return 0;
    self.body_.append(bytes, size);
    return size;
  }

  HttpClient::Request request_;
  std::string body_;
  std::size_t received_ = 0;
  std::array<char, CURL_ERROR_SIZE> error_{};
  CurlPointer<curl_slist, curl_slist_free_all> headers_;
  CurlPointer<CURL, curl_easy_cleanup> handle_{curl_easy_init()};
};

}  // namespace

class HttpClient::Impl {
 public:
  explicit Impl(EventLoop& loop) : loop_(loop) {}
  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;

  ~Impl() {
    if (!thread_.joinable()) return;
    is_stopping_ = true;
    curl_multi_wakeup(multi_.get());
    thread_.join();
  }

  void send(Request request, Callback callback) {
    callbacks_->emplace(++last_id_, std::move(callback));
    {
      const std::lock_guard lock(mutex_);
      unstarted_.emplace_back(last_id_, std::move(request));
    }
    if (!thread_.joinable()) {
      curl_global_init(CURL_GLOBAL_DEFAULT);
      multi_.reset(curl_multi_init());
      thread_ = std::thread([this] { run(); });
    }
    curl_multi_wakeup(multi_.get());
  }

 private:
  using Id = std::uint64_t;
  using Callbacks = std::map<Id, Callback>;
  using Requests = std::vector<std::pair<Id, Request>>;
  static constexpr int kMaxPollMs = 3'600'000;

  void run() {
    pthread_setname_np(pthread_self(), "http-client");
    std::map<CURL*, std::pair<Id, std::unique_ptr<CurlTransfer>>> running;
    while (!is_stopping_) {
      for (auto& [id, request] : take_unstarted()) {
        auto transfer = std::make_unique<CurlTransfer>(std::move(request));
        CURL* handle = transfer->handle();
        curl_multi_add_handle(multi_.get(), handle);
        running[handle] = {id, std::move(transfer)};
      }
      int count = 0;
      curl_multi_perform(multi_.get(), &count);
      while (const CURLMsg* done = curl_multi_info_read(multi_.get(), &count)) {
        const auto entry = running.extract(done->easy_handle);
        const auto& [id, transfer] = entry.mapped();
        complete(id, transfer->result(done->data.result));
        curl_multi_remove_handle(multi_.get(), transfer->handle());
      }
      curl_multi_poll(multi_.get(), nullptr, 0, kMaxPollMs, nullptr);
    }
    for (const auto& [handle, transfer] : running) curl_multi_remove_handle(multi_.get(), handle);
  }

  Requests take_unstarted() {
    const std::lock_guard lock(mutex_);
    return std::exchange(unstarted_, {});
  }

  void complete(Id id, Expected<Response> result) {
    loop_.post([weak = std::weak_ptr(callbacks_), id, result = std::move(result)]() mutable {
      if (const auto callbacks = weak.lock()) callbacks->extract(id).mapped()(std::move(result));
    });
  }

  EventLoop& loop_;
  const std::shared_ptr<Callbacks> callbacks_ = std::make_shared<Callbacks>();
  Id last_id_ = 0;
  std::mutex mutex_;
  Requests unstarted_;  // guarded by the mutex
  std::atomic<bool> is_stopping_{false};
  CurlPointer<CURLM, curl_multi_cleanup> multi_;
  std::thread thread_;
};

HttpClient::HttpClient(EventLoop& loop) : impl_(std::make_unique<Impl>(loop)) {}
HttpClient::~HttpClient() = default;

void HttpClient::send(Request request, Callback callback) {
  impl_->send(std::move(request), std::move(callback));
}

Expected<std::string> host_of_http_url(const std::string& url) {
  const CurlPointer<CURLU, curl_url_cleanup> parsed(curl_url());
  const auto part = [&](CURLUPart which) {
    char* text = nullptr;
    curl_url_get(parsed.get(), which, &text, 0);
    const CurlPointer<char, curl_free> owned(text);
    return std::string(text != nullptr ? text : "");
  };
  const Failure expected{"expected a URL that starts with http:// or https://"};
  if (url.find('\0') != std::string::npos) return expected;
  if (const CURLUcode code = curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0)) {
    return Failure{expected.message + ": " + curl_url_strerror(code)};
  }
  const std::string scheme = part(CURLUPART_SCHEME);
  if (scheme != "http" && scheme != "https") return expected;
  return part(CURLUPART_HOST);
}

}  // namespace spillway::transports
