#include "cluster/nats/nats_bus.hpp"

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <stdexcept>

#include "base/crypto.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "cluster/nats/reconnector.hpp"

namespace spillway::cluster::nats {
namespace {

BusMessage view_of(natsMsg* message) {
  const char* reply = natsMsg_GetReply(message);
  BusMessage view{
      natsMsg_GetSubject(message),
      reply != nullptr ? reply : "",
      {natsMsg_GetData(message), static_cast<std::size_t>(natsMsg_GetDataLength(message))}};
  const char** names = nullptr;
  int count = 0;
  if (natsMsgHeader_Keys(message, &names, &count) != NATS_OK) return view;
  for (int i = 0; i < count; ++i) {
    const char* value = nullptr;
    if (natsMsgHeader_Get(message, names[i], &value) == NATS_OK) view.headers[names[i]] = value;
  }
  std::free(static_cast<void*>(names));
  return view;
}

// White space or a very long subject would break the protocol line, and close the connection.
bool fits_a_line(std::string_view subject) {
  constexpr std::size_t kMaxSubject = 2000;
  return subject.size() <= kMaxSubject &&
         std::ranges::all_of(subject, [](unsigned char c) { return c > ' '; });
}

std::size_t size_on_wire(const Headers& headers) {
  std::size_t size = headers.empty() ? 0 : std::string_view("NATS/1.0\r\n\r\n").size();
  for (const auto& [name, value] : headers) size += name.size() + value.size() + 4;
  return size;
}

// nats_Open() ignores SIGPIPE for the whole process, so the host program's setting is restored.
natsStatus open_library() {
  struct sigaction hosts {};
  ::sigaction(SIGPIPE, nullptr, &hosts);
  const natsStatus status = nats_Open(0);  // 0 stops nats.c from spinning on its locks
  ::sigaction(SIGPIPE, &hosts, nullptr);
  return status;
}

class NatsBus final : public Bus {
 public:
  NatsBus(std::vector<Endpoint> endpoints, ServerConnection::Config config, Timers& timers,
          Post post)
      : timers_(timers),
        io_queue_(std::make_shared<IoQueue>([post = std::move(post), self = std::weak_ptr(self_)] {
          post([self] {
            if (NatsBus* bus = find(self)) bus->deliver();
          });
        })) {
    replies_ = subscribe(reply_prefix_ + "*", [this](const auto& reply) { on_reply(reply); });
    config.ping_subject = reply_prefix_ + "0";
    reconnector_.emplace(std::move(endpoints), std::move(config), io_queue_);
  }
  ~NatsBus() override { io_queue_->close(); }

  std::optional<ClusterError> error() const override { return error_; }
  std::uint64_t connections() const override { return connections_; }
  std::size_t max_payload() const override { return max_payload_; }
  std::string new_inbox() override { return inbox_ + "." + std::to_string(++last_number_); }

  void publish(const std::string& subject, std::string_view data,
               const std::string& reply) override {
    const auto error = send(subject, data, reply, {}, Urgency::normal);
    if (error && !error_ && error->kind == ClusterError::Kind::refused) {
      spdlog::error("{}", error->message);
    }
  }

  std::unique_ptr<Subscription> subscribe(const std::string& subject, Handler handler) override {
    const SubscriptionNumber number = ++last_number_;
    handlers_[number] = std::make_shared<Handler>(std::move(handler));
    if (fits_a_line(subject)) {
      io_queue_->subscribe(number, subject);
    } else {
      spdlog::error("{} is not a NATS subject", quote(subject));
    }
    return std::make_unique<BusSubscription>(self_, number);
  }

  void request(const std::string& subject, std::string_view data, const Headers& headers,
               Duration timeout, Callback callback) override {
    send_request(subject, data, headers, timeout, std::move(callback), Urgency::normal);
  }
  void request_urgently(const std::string& subject, std::string_view data, const Headers& headers,
                        Duration timeout, Callback callback) override {
    send_request(subject, data, headers, timeout, std::move(callback), Urgency::urgent);
  }

  bool flush(const std::function<bool()>& done, Duration timeout) override {
    const Instant deadline = std::chrono::steady_clock::now() + timeout;
    while (true) {
      deliver();
      timers_.run_due();
      if (done()) return true;
      const Duration left = deadline - std::chrono::steady_clock::now();
      if (left <= Duration::zero()) return false;
      io_queue_->wait_for_events(std::min(left, timers_.next_deadline() - timers_.now()));
    }
  }

 private:
  using Self = std::weak_ptr<NatsBus*>;

  static NatsBus* find(const Self& self) {
    const auto held = self.lock();
    return held ? *held : nullptr;
  }

  class BusSubscription final : public Subscription {
   public:
    BusSubscription(Self self, SubscriptionNumber number)
        : self_(std::move(self)), number_(number) {}
    ~BusSubscription() override {
      if (NatsBus* bus = find(self_)) {
        const auto handler = bus->handlers_.extract(number_);
        bus->io_queue_->unsubscribe(number_);
      }
    }

   private:
    Self self_;
    SubscriptionNumber number_;
  };

  struct Request {
    Request(Timers& timers, std::function<void()> expire) : timer(timers, std::move(expire)) {}

    void fail(ClusterError error) {
      if (failure) return;
      failure = std::move(error);
      timer.start({});
    }

    Timer timer;
    std::string subject;
    Callback callback;
    std::optional<ClusterError> failure;
  };

  void send_request(const std::string& subject, std::string_view data, const Headers& headers,
                    Duration timeout, Callback callback, Urgency urgency) {
    const std::uint64_t number = ++last_number_;
    Request& request =
        requests_.try_emplace(number, timers_, [this, number] { fail_request(number); })
            .first->second;
    request.subject = subject;
    request.callback = std::move(callback);
    request.failure = send(subject, data, reply_prefix_ + std::to_string(number), headers, urgency);
    request.timer.start(request.failure ? Duration::zero() : timeout);
  }

  std::optional<ClusterError> send(const std::string& subject, std::string_view data,
                                   const std::string& reply, const Headers& headers,
                                   Urgency urgency) {
    if (error_) return error_;
    if (subject.empty() || !fits_a_line(subject) || !fits_a_line(reply)) {
      return ClusterError{ClusterError::Kind::refused, quote(subject) + " is not a NATS subject"};
    }
    if (const std::size_t size = data.size() + size_on_wire(headers); size > max_payload_) {
      return ClusterError{ClusterError::Kind::refused,
                          fmt::format("{} bytes for {} exceed NATS's max_payload of {}", size,
                                      quote(subject), max_payload_)};
    }
    Command command{Command::Kind::publish, 0, subject, reply, std::string(data), headers, urgency};
    if (io_queue_->send(std::move(command), disconnections_)) return {};
    return ClusterError{ClusterError::Kind::unreachable, "NATS takes no messages at the moment"};
  }

  void deliver() {
    const Self self = self_;
    io_queue_->take_events(events_);
    // Any callback may destroy the bus, or call flush().
    while (!self.expired() && !events_.empty()) {
      BusEvent event = std::move(events_.front());
      events_.pop_front();
      std::visit([this](const auto& item) { on(item); }, event);
    }
  }

  void on(const Delivery& delivery) {
    const auto found = handlers_.find(delivery.subscription);
    if (found == handlers_.end()) return;
    const std::shared_ptr<Handler> handler = found->second;
    (*handler)(view_of(delivery.message.get()));
  }

  void on(const Connected& connected) {
    error_.reset();
    ++connections_;
    denials_.clear();
    max_payload_ = connected.max_payload;
  }

  void on(const ClusterError& error) {
    error_ = error;
    ++disconnections_;
    for (auto& entry : requests_) entry.second.fail({ClusterError::Kind::timeout, error.message});
  }

  void on(const Denied& denied) {
    constexpr std::size_t kRemembered = 32;
    if (std::ranges::find(denials_, denied.text) == denials_.end()) {
      spdlog::error("NATS says {}", quote(denied.text));
      if (denials_.size() == kRemembered) denials_.pop_front();
      denials_.push_back(denied.text);
    }
    for (auto& entry : requests_) {
      if (auto denial = denial_of(entry.second.subject)) entry.second.fail(std::move(*denial));
    }
  }

  std::optional<ClusterError> denial_of(const std::string& subject) const {
    for (const std::string& text : denials_) {
      if (text.find("Publish to \"" + subject + '"') != std::string::npos ||
          text.find("Subscription to \"" + reply_prefix_) != std::string::npos) {
        return ClusterError{ClusterError::Kind::refused, "NATS says: " + text};
      }
    }
    return {};
  }

  void on_reply(const BusMessage& reply) {
    const std::string_view digits = reply.subject.substr(reply.subject.rfind('.') + 1);
    const auto taken = requests_.extract(parse_number<std::uint64_t>(digits).value_or(0));
    if (!taken) return;
    Request& request = taken.mapped();
    request.timer.cancel();
    const auto status = reply.headers.find("Status");
    if (status != reply.headers.end() && status->second == "503" && reply.data.empty()) {
      request.callback(ClusterError{ClusterError::Kind::no_responders,
                                    "nothing on NATS answers " + request.subject});
    } else {
      request.callback(&reply);
    }
  }

  void fail_request(std::uint64_t number) {
    const auto taken = requests_.extract(number);
    Request& request = taken.mapped();
    if (!request.failure) request.failure = denial_of(request.subject);
    request.callback(request.failure.value_or(ClusterError{
        ClusterError::Kind::timeout, "NATS did not answer " + request.subject + " in time"}));
  }

  Timers& timers_;
  const std::string inbox_ = "_INBOX." + crypto::to_hex(crypto::random_bytes(10));
  const std::string reply_prefix_ = inbox_ + ".r.";
  std::optional<ClusterError> error_ =
      ClusterError{ClusterError::Kind::unreachable, "not yet connected to NATS"};
  std::size_t max_payload_ = std::size_t{1} << 20;  // NATS's default, until a server reports one
  std::uint64_t connections_ = 0;
  std::uint64_t disconnections_ = 0;
  std::uint64_t last_number_ = 0;
  std::map<SubscriptionNumber, std::shared_ptr<Handler>> handlers_;
  std::map<std::uint64_t, Request> requests_;
  std::deque<std::string> denials_;
  std::deque<BusEvent> events_;
  std::unique_ptr<Subscription> replies_;
  // Declared after the handlers, so that a subscription owned by a handler finds the bus gone.
  const std::shared_ptr<NatsBus*> self_ = std::make_shared<NatsBus*>(this);
  const std::shared_ptr<IoQueue> io_queue_;
  std::optional<Reconnector> reconnector_;
};

}  // namespace

std::unique_ptr<Bus> connect(const Settings& settings, std::string_view client_name, Timers& timers,
                             Post post) {
  auto endpoints = endpoints_of(settings);
  if (!endpoints) throw std::runtime_error(endpoints.error().message);
  static const natsStatus kOpened = open_library();
  static_cast<void>(kOpened);
  for (const Endpoint& endpoint : *endpoints) {
    const auto options = options_for(endpoint, settings);
    nats_ReleaseThreadMemory();
    if (!options) throw std::runtime_error(options.error().message);
  }
  // nats.c puts the name into its JSON without escaping it.
  std::string name(client_name);
  std::ranges::replace_if(
      name, [](char c) { return c < ' ' || c > '~' || c == '"' || c == '\\'; }, '?');
  return std::make_unique<NatsBus>(
      std::move(*endpoints), ServerConnection::Config{.settings = settings, .client_name = name},
      timers, std::move(post));
}

}  // namespace spillway::cluster::nats
