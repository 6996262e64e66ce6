#include "cluster/nats/connection.hpp"

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <stdexcept>

#include "cluster/nats/keeper.hpp"
#include "policy/auth/crypto.hpp"
#include "policy/log.hpp"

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

// Anything else would break the protocol's line, and cost the connection.
bool fits_a_line(std::string_view subject) {
  constexpr std::size_t kLongest = 2000;
  return subject.size() <= kLongest &&
         std::ranges::all_of(subject, [](unsigned char c) { return c > ' '; });
}

std::size_t size_on_wire(const Headers& headers) {
  std::size_t size = headers.empty() ? 0 : std::string_view("NATS/1.0\r\n\r\n").size();
  for (const auto& [name, value] : headers) size += name.size() + value.size() + 4;
  return size;
}

class Connection final : public Bus {
 public:
  Connection(std::vector<Endpoint> endpoints, Wire::Plan plan, Timers& timers, Post post)
      : timers_(timers),
        mailbox_(std::make_shared<Mailbox>([post = std::move(post), self = std::weak_ptr(self_)] {
          post([self] {
            if (Connection* connection = find(self)) connection->deliver();
          });
        })) {
    answers_ = subscribe(answer_prefix_ + "*", [this](const auto& reply) { on_reply(reply); });
    plan.echo = answer_prefix_ + "0";
    keeper_.emplace(std::move(endpoints), std::move(plan), mailbox_);
  }
  ~Connection() override { mailbox_->close(); }

  std::optional<Trouble> trouble() const override { return trouble_; }
  std::size_t max_payload() const override { return max_payload_; }
  std::string new_inbox() override { return inbox_ + "." + std::to_string(++last_number_); }

  void publish(const std::string& subject, std::string_view data,
               const std::string& reply) override {
    const auto trouble = send(subject, data, reply, {});
    if (trouble && !trouble_ && trouble->kind == Trouble::Kind::refused) {
      spdlog::error("{}", trouble->message);
    }
  }

  std::unique_ptr<Subscription> subscribe(const std::string& subject, Handler handler) override {
    const SubscriptionNumber number = ++last_number_;
    handlers_[number] = std::make_shared<Handler>(std::move(handler));
    if (fits_a_line(subject)) {
      mailbox_->subscribe(number, subject);
    } else {
      spdlog::error("{} is not a NATS subject", quote(subject));
    }
    return std::make_unique<Interest>(self_, number);
  }

  void request(const std::string& subject, std::string_view data, const Headers& headers,
               Duration timeout, Answer answer) override {
    const std::uint64_t number = ++last_number_;
    Request& request =
        requests_.try_emplace(number, timers_, [this, number] { give_up(number); }).first->second;
    request.subject = subject;
    request.answer = std::move(answer);
    request.failure = send(subject, data, answer_prefix_ + std::to_string(number), headers);
    request.timer.start(request.failure ? Duration::zero() : timeout);
  }

  bool flush(const std::function<bool()>& done, Duration patience) override {
    const Instant deadline = std::chrono::steady_clock::now() + patience;
    while (true) {
      deliver();
      timers_.run_due();
      if (done()) return true;
      const Duration left = deadline - std::chrono::steady_clock::now();
      if (left <= Duration::zero()) return false;
      mailbox_->wait_for_news(std::min(left, timers_.next_deadline() - timers_.now()));
    }
  }

 private:
  using Self = std::weak_ptr<Connection*>;

  static Connection* find(const Self& self) {
    const auto held = self.lock();
    return held ? *held : nullptr;
  }

  class Interest final : public Subscription {
   public:
    Interest(Self self, SubscriptionNumber number) : self_(std::move(self)), number_(number) {}
    ~Interest() override {
      if (Connection* connection = find(self_)) {
        const auto handler = connection->handlers_.extract(number_);
        connection->mailbox_->unsubscribe(number_);
      }
    }

   private:
    Self self_;
    SubscriptionNumber number_;
  };

  struct Request {
    Request(Timers& timers, std::function<void()> expire) : timer(timers, std::move(expire)) {}

    void fail(Trouble trouble) {
      if (failure) return;
      failure = std::move(trouble);
      timer.start({});
    }

    Timer timer;
    std::string subject;
    Answer answer;
    std::optional<Trouble> failure;
  };

  std::optional<Trouble> send(const std::string& subject, std::string_view data,
                              const std::string& reply, const Headers& headers) {
    if (trouble_) return trouble_;
    if (subject.empty() || !fits_a_line(subject) || !fits_a_line(reply)) {
      return Trouble{Trouble::Kind::refused, quote(subject) + " is not a NATS subject"};
    }
    if (const std::size_t size = data.size() + size_on_wire(headers); size > max_payload_) {
      return Trouble{Trouble::Kind::refused,
                     fmt::format("{} bytes for {} exceed NATS's max_payload of {}", size,
                                 quote(subject), max_payload_)};
    }
    if (mailbox_->send({Order::Kind::publish, 0, subject, reply, std::string(data), headers})) {
      return {};
    }
    return Trouble{Trouble::Kind::unreachable, "NATS takes no messages at the moment"};
  }

  void deliver() {
    const Self self = self_;
    mailbox_->take_news(news_);
    // Any call may destroy the bus, or flush it.
    while (!self.expired() && !news_.empty()) {
      News news = std::move(news_.front());
      news_.pop_front();
      std::visit([this](const auto& item) { on(item); }, news);
    }
  }

  void on(const Delivery& delivery) {
    const auto found = handlers_.find(delivery.subscription);
    if (found == handlers_.end()) return;
    const std::shared_ptr<Handler> handler = found->second;
    (*handler)(view_of(delivery.message.get()));
  }

  void on(const Connected& connected) {
    trouble_.reset();
    denials_.clear();
    max_payload_ = connected.max_payload;
  }

  void on(const Trouble& trouble) {
    trouble_ = trouble;
    for (auto& entry : requests_) entry.second.fail({Trouble::Kind::timeout, trouble.message});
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

  std::optional<Trouble> denial_of(const std::string& subject) const {
    for (const std::string& text : denials_) {
      if (text.find("Publish to \"" + subject + '"') != std::string::npos ||
          text.find("Subscription to \"" + answer_prefix_) != std::string::npos) {
        return Trouble{Trouble::Kind::refused, "NATS says: " + text};
      }
    }
    return {};
  }

  void on_reply(const BusMessage& reply) {
    const std::string_view digits = reply.subject.substr(reply.subject.rfind('.') + 1);
    std::uint64_t number = 0;
    std::from_chars(digits.data(), digits.data() + digits.size(), number);
    const auto taken = requests_.extract(number);
    if (!taken) return;
    Request& request = taken.mapped();
    request.timer.cancel();
    const auto status = reply.headers.find("Status");
    if (status != reply.headers.end() && status->second == "503" && reply.data.empty()) {
      request.answer(Trouble{Trouble::Kind::nobody, "nothing on NATS answers " + request.subject});
    } else {
      request.answer(&reply);
    }
  }

  void give_up(std::uint64_t number) {
    const auto taken = requests_.extract(number);
    Request& request = taken.mapped();
    if (!request.failure) request.failure = denial_of(request.subject);
    request.answer(request.failure.value_or(
        Trouble{Trouble::Kind::timeout, "NATS did not answer " + request.subject + " in time"}));
  }

  Timers& timers_;
  const std::string inbox_ = "_INBOX." + policy::auth::to_hex(policy::auth::random_bytes(10));
  const std::string answer_prefix_ = inbox_ + ".r.";
  std::optional<Trouble> trouble_ =
      Trouble{Trouble::Kind::unreachable, "not yet connected to NATS"};
  std::size_t max_payload_ = std::size_t{1} << 20;  // NATS's default, until a server says
  std::uint64_t last_number_ = 0;
  std::map<SubscriptionNumber, std::shared_ptr<Handler>> handlers_;
  std::map<std::uint64_t, Request> requests_;
  std::deque<std::string> denials_;
  std::deque<News> news_;
  std::unique_ptr<Subscription> answers_;
  // After the handlers, so that a subscription that one of them owns finds the bus gone.
  const std::shared_ptr<Connection*> self_ = std::make_shared<Connection*>(this);
  const std::shared_ptr<Mailbox> mailbox_;
  std::optional<Keeper> keeper_;
};

}  // namespace

std::unique_ptr<Bus> connect(const Settings& settings, std::string_view client_name, Timers& timers,
                             Post post) {
  auto endpoints = endpoints_of(settings);
  if (!endpoints) throw std::runtime_error(endpoints.error().message);
  static const natsStatus kOpened = nats_Open(0);  // no spinning on its locks
  static_cast<void>(kOpened);
  for (const Endpoint& endpoint : *endpoints) {
    const auto options = options_for(endpoint, settings);
    nats_ReleaseThreadMemory();
    if (!options) throw std::runtime_error(options.error().message);
  }
  // nats.c pastes the name into its JSON as it is.
  std::string name(client_name);
  std::ranges::replace_if(
      name, [](char c) { return c < ' ' || c > '~' || c == '"' || c == '\\'; }, '?');
  return std::make_unique<Connection>(std::move(*endpoints),
                                      Wire::Plan{.settings = settings, .client_name = name}, timers,
                                      std::move(post));
}

}  // namespace spillway::cluster::nats
