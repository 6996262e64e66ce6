#include "resuming.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <chrono>
#include <future>
#include <stdexcept>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "bystander.hpp"
#include "messages.hpp"
#include "process.hpp"
#include "stamp.hpp"

namespace wampload {
namespace {

using namespace std::chrono_literals;

// So few are connected at once that their buffers vanish beside the parked sessions' memory.
constexpr std::uint64_t kWave = 100;
constexpr std::chrono::duration<double> kIdleTime = 5s;

std::string topic_of(const Options& options, std::uint64_t client) {
  return "bench.away.t" + std::to_string(client % options.topics);
}

// A reset leaves no port in TIME_WAIT, of which there would not be enough.
void reset_on_close(const Connection& connection) {
  const linger at_once{1, 0};
  ::setsockopt(connection.socket(), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
}

// All clients take each step before any takes the next, so the router has them all under way.
// Their subscriptions have been asked for, but not yet confirmed.
Group join_together(const Options& options, std::uint64_t first, std::uint64_t count) {
  std::vector<Dialled> sockets;
  sockets.reserve(count);
  for (std::uint64_t i = 0; i < count; ++i) sockets.push_back(begin_dial(options));
  Group clients;
  clients.reserve(count);
  for (std::uint64_t i = 0; i < count; ++i) {
    reset_on_close(clients.emplace_back(options, finish_dial(options, std::move(sockets[i])),
                                        resume_id_of(first + i)));
  }
  for (std::uint64_t i = 0; i < count; ++i) {
    clients[i].await_welcome();
    clients[i].begin_subscribing(options, topic_of(options, first + i));
  }
  return clients;
}

void park(const Options& options, std::uint64_t count, Bystander& bystander) {
  for (std::uint64_t first = 0; first < count; first += kWave) {
    Group wave = join_together(options, first, std::min(kWave, count - first));
    for (Connection& client : wave) client.await_replies(1);
  }
  bystander.await_total("parked_sessions", count);
}

// The topics take turns, so that no backlog lies in one piece.
void publish_to_each_topic(const Options& options, Connection& publisher) {
  std::vector<PublishTemplate> templates;
  templates.reserve(std::min(options.topics, options.returning));
  for (std::uint64_t i = 0; i < std::min(options.topics, options.returning); ++i) {
    templates.emplace_back(options.dialect, topic_of(options, i), options.size);
  }
  std::string payload = Stamp::blank_payload(options.size);
  for (std::uint64_t sequence = 1; sequence <= options.events; ++sequence) {
    Stamp::write(payload, 0, sequence, 0);
    for (PublishTemplate& topic : templates) {
      publisher.queue(topic.fill(publisher.next_publication(), payload));
    }
    publisher.flush_all();
  }
}

}  // namespace

ParkedCost measure_parked(const Options& options) {
  // A server's first connection also loads the code that all of them use.
  Bystander bystander(options);
  bystander.await_total("parked_sessions", 0);
  const double mib_before = resident_mib(options.pid);
  park(options, options.parked, bystander);

  const double cpu_before = cpu_seconds(options.pid);
  std::this_thread::sleep_for(kIdleTime);
  const ParkedCost cost{resident_mib(options.pid) - mib_before,
                        (cpu_seconds(options.pid) - cpu_before) / kIdleTime.count()};
  // Sessions that had expired meanwhile would cost nothing.
  bystander.await_total("parked_sessions", options.parked);
  return cost;
}

Comeback measure_comeback(const Options& options) {
  Bystander bystander(options);
  park(options, options.returning, bystander);
  Group publishers;
  publish_to_each_topic(options, publishers.emplace_back(options, ""));
  bystander.await_total("queued_events", options.returning * options.events);

  // The clients get a thread of their own, or the bystander would wait for them and not the router.
  auto clients = std::async(std::launch::async, [&] {
    Comeback back;
    const double cpu_before = cpu_seconds(options.pid);
    const std::uint64_t start = now_ns();
    back.clients = join_together(options, 0, options.returning);
    if (total(back.clients, &Connection::resumed) != options.returning) {
      throw std::runtime_error("a parked session was not found again");
    }
    back.seconds = static_cast<double>(now_ns() - start) / kNsPerSecond;
    back.seconds += pump(options, publishers, back.clients, 0, options.events);
    back.router_cpu_seconds = cpu_seconds(options.pid) - cpu_before;
    return back;
  });
  std::uint64_t worst_ns = 0;
  do {
    worst_ns = std::max(worst_ns, bystander.round_trip_ns());
  } while (clients.wait_for(1ms) != std::future_status::ready);
  Comeback back = clients.get();
  back.worst_round_trip_ns = worst_ns;
  return back;
}

}  // namespace wampload
