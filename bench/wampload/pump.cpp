#include "pump.hpp"

#include <sys/epoll.h>

#include <algorithm>
#include <array>
#include <span>

#include "messages.hpp"
#include "stamp.hpp"

namespace wampload {
namespace {

class Poller {
 public:
  void watch(Group& group) {
    for (Connection& connection : group) {
      epoll_event interest{EPOLLIN, {&connection}};
      ::epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, connection.socket(), &interest);
    }
  }

  void receive_what_is_ready() {
    const int count = ::epoll_wait(epoll_.get(), ready_.data(), kBatch, 0);
    for (const auto& event : std::span(ready_).first(static_cast<unsigned>(std::max(count, 0)))) {
      auto& connection = *static_cast<Connection*>(event.data.ptr);
      connection.receive();
      if (connection.closed()) {
        ::epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, connection.socket(), nullptr);
      }
    }
  }

 private:
  static constexpr int kBatch = 256;

  Descriptor epoll_{::epoll_create1(0)};
  std::array<epoll_event, kBatch> ready_{};
};

// With patterns, publications go round a hundred topics, whose patterns lie evenly among them all.
std::vector<PublishTemplate> templates_for(const Options& options) {
  std::vector<PublishTemplate> templates;
  const auto add = [&](const std::string& topic) {
    templates.emplace_back(options.dialect, topic, options.size, options.shape,
                           options.acknowledge != 0);
  };
  if (options.patterns == 0) {
    if (options.direct == 0) add(kTopic);
    for (std::uint64_t i = 0; i < options.direct * options.subs; ++i) add(own_topic(kOwnTopics, i));
    return templates;
  }
  const std::uint64_t count = std::min<std::uint64_t>(options.patterns, 100);
  const std::uint64_t stride = options.patterns / count;
  for (std::uint64_t i = 0; i < count; ++i) add(topic_of_pattern(i * stride + i % stride));
  return templates;
}

// Shares the publications out among the publishers, in turn.
class Feed {
 public:
  Feed(const Options& options, Group& publishers)
      : publishers_(publishers),
        timed_(options.rate != 0),
        has_records_(options.records != 0),
        templates_(templates_for(options)),
        payload_(Stamp::blank_payload(options.size)) {}

  std::uint64_t sent() const { return sent_; }

  // Each publisher whose socket has taken all so far gets up to `share` more, to `allowed` in all.
  void publish(std::uint64_t allowed, std::uint64_t share, std::uint64_t now) {
    for (std::size_t k = 0; k < publishers_.size(); ++k) {
      const std::uint64_t index = (sent_ < allowed ? turn_++ : turn_ + k) % publishers_.size();
      Connection& publisher = publishers_[index];
      for (auto room = publisher.flushed() ? share : 0; room > 0 && sent_ < allowed; --room) {
        const std::uint64_t sequence = publisher.next_publication();
        if (has_records_) payload_ = records_payload(payload_.size(), sent_);
        Stamp::write(payload_, index, sequence, timed_ ? now_ns() : now);
        publisher.queue(templates_[topic_].fill(sequence, payload_));
        if (++topic_ == templates_.size()) topic_ = 0;
        ++sent_;
      }
      publisher.flush();
    }
  }

 private:
  Group& publishers_;
  bool timed_;
  bool has_records_;
  std::vector<PublishTemplate> templates_;
  std::size_t topic_ = 0;
  std::string payload_;
  std::uint64_t sent_ = 0;
  std::uint64_t turn_ = 0;
};

double seconds(std::uint64_t ns) { return static_cast<double>(ns) * 1e-9; }

}  // namespace

double pump(const Options& options, Group& publishers, Group& readers, std::uint64_t to_publish,
            std::uint64_t expected) {
  Poller poller;
  poller.watch(readers);
  poller.watch(publishers);
  Feed feed(options, publishers);

  const std::uint64_t start = now_ns();
  const std::uint64_t deadline = start + options.timeout * kNsPerSecond;
  std::uint64_t progress = 0;
  std::uint64_t delivered = 0;
  std::uint64_t last_progress = start;
  for (std::uint64_t now = start; now - last_progress < 3 * kNsPerSecond; now = now_ns()) {
    if (now > deadline && feed.sent() < to_publish) expected = to_publish = feed.sent();
    std::uint64_t slowest = expected;
    if (options.direct != 0) {
      slowest = delivered;
    } else {
      for (const Connection& reader : readers) {
        if (!reader.closed()) slowest = std::min(slowest, reader.events());
      }
    }
    if (options.acknowledge != 0) {
      slowest = std::min(slowest, total(publishers, &Connection::acknowledged));
    }
    if (slowest >= expected) break;

    std::uint64_t allowed = to_publish;
    std::uint64_t share = std::clamp<std::uint64_t>(to_publish / publishers.size(), 1, 256);
    if (options.window != 0) allowed = std::min(allowed, slowest + options.window);
    if (options.rate != 0) {
      const double due = seconds(now - start) * static_cast<double>(options.rate);
      allowed = std::min(allowed, 1 + static_cast<std::uint64_t>(due));
      share = 1;
    }
    feed.publish(allowed, share, now);
    poller.receive_what_is_ready();

    delivered = total(readers, &Connection::events);
    if (const auto moved = feed.sent() + delivered + slowest; moved != progress) {
      progress = moved;
      last_progress = now_ns();
    }
  }
  return seconds(last_progress - start);
}

}  // namespace wampload
