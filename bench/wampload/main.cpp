// wampload: one load generator for any WAMP router and for nats-server, so that all are measured
// on the same work. It checks that every event arrives, in each publisher's order.
#include <algorithm>
#include <csignal>
#include <cstdio>
#include <exception>
#include <initializer_list>
#include <string>
#include <utility>
#include <vector>

#include "calls.hpp"
#include "messages.hpp"
#include "options.hpp"
#include "process.hpp"
#include "pump.hpp"
#include "resuming.hpp"

namespace wampload {
namespace {

// A topic that ends in a dot gives each connection one of its own.
Group join(const Options& options, std::uint64_t count, const std::string& topic,
           std::uint16_t far_port = 0, bool resumable = false) {
  Options far = options;
  if (far_port != 0) far.port = far_port;
  Group group;
  group.reserve(count);
  for (std::uint64_t i = 0; i < count; ++i) {
    group.emplace_back(i % 2 == 0 ? far : options,
                       topic.ends_with('.') ? own_topic(topic, i) : topic,
                       resumable ? resume_id_of(i) : "");
  }
  return group;
}

double real(std::uint64_t count) { return static_cast<double>(count); }
double ratio(double amount, double per) { return per > 0 ? amount / per : 0; }

double percentile_us(const std::vector<std::uint32_t>& sorted_ns, double fraction) {
  if (sorted_ns.empty()) return 0;
  return sorted_ns[static_cast<std::size_t>(fraction * real(sorted_ns.size() - 1))] / 1e3;
}

void print_json(std::initializer_list<std::pair<const char*, double>> figures) {
  char separator = '{';
  for (const auto& [name, value] : figures) {
    std::printf("%c\"%s\":%.10g", std::exchange(separator, ','), name, value);
  }
  std::puts("}");
}

void run_calls(const Options& options) {
  const double cpu_before = cpu_seconds(options.pid);
  CallRun run = make_calls(options);
  const double cpu = cpu_seconds(options.pid) - cpu_before;
  const double answered = real(run.round_trips_ns.size());
  std::sort(run.round_trips_ns.begin(), run.round_trips_ns.end());
  print_json({{"lost", real(options.calls) - answered},
              {"per_second", ratio(answered, run.seconds)},
              {"per_cpu_second", ratio(answered, cpu)},
              {"p50_us", percentile_us(run.round_trips_ns, 0.5)},
              {"p99_us", percentile_us(run.round_trips_ns, 0.99)}});
}

void run_parked(const Options& options) {
  const ParkedCost cost = measure_parked(options);
  print_json({{"bytes_per_parked", ratio(cost.mib * 1024 * 1024, real(options.parked))},
              {"idle_cpu_percent", 100 * cost.idle_cpu_share}});
}

void run_returning(const Options& options) {
  const Comeback back = measure_comeback(options);
  const double delivered = real(total(back.clients, &Connection::events));
  print_json({{"lost", real(options.returning * options.events) - delivered},
              {"misordered", real(total(back.clients, &Connection::misordered))},
              {"disconnected", real(total(back.clients, &Connection::closed))},
              {"seconds", back.seconds},
              {"router_cpu_seconds", back.router_cpu_seconds},
              {"bystander_worst_ms", real(back.worst_round_trip_ns) / 1e6}});
}

void run(const Options& options) {
  if (options.calls > 0) return run_calls(options);
  if (options.parked > 0) return run_parked(options);
  if (options.returning > 0) return run_returning(options);
  // A server's first connection also loads the code that all of them use.
  const Group first = join(options, options.idle == 0 ? 0 : 1, "bench.first");
  const double mib_before_idle = resident_mib(options.pid);
  const Group idle = join(options, options.idle, "bench.idle.");
  const double idle_kib = (resident_mib(options.pid) - mib_before_idle) * 1024;
  Group stalled = join(options, options.stalled, kTopic);
  Options reading = options;
  reading.acknowledge = 0;
  if (!options.sub_serializer.empty()) reading.dialect.set_serializer(options.sub_serializer);
  Group subscribers = join(reading, options.subs, options.direct != 0 ? kOwnTopics : kTopic,
                           options.far_port, options.resumable != 0);
  Group publishers = join(options, options.pubs, "");

  std::vector<std::uint32_t> latencies_ns;
  if (options.rate != 0) {
    latencies_ns.reserve(options.events * subscribers.size());
    for (Connection& subscriber : subscribers) subscriber.record_latencies(latencies_ns);
  }

  const double cpu_before = cpu_seconds(options.pid);
  const double seconds = pump(options, publishers, subscribers, options.events, options.events);
  const double cpu = cpu_seconds(options.pid) - cpu_before;
  const std::uint64_t published = total(publishers, &Connection::published);
  const double drain = stalled.empty() ? 0 : pump(options, publishers, stalled, 0, published);

  std::sort(latencies_ns.begin(), latencies_ns.end());
  const double delivered = real(total(subscribers, &Connection::events));
  const double drained = real(total(stalled, &Connection::events));
  const auto of_all_readers = [&](auto count) {
    return real(total(subscribers, count) + total(stalled, count));
  };
  print_json(
      {{"published", real(published)},
       {"unpublished", real(options.events - published)},
       {"delivered", delivered},
       {"lost", real(published * (options.direct != 0 ? 1 : subscribers.size())) - delivered},
       {"unacknowledged",
        real(published * options.acknowledge) - real(total(publishers, &Connection::acknowledged))},
       {"received_bytes", real(total(subscribers, &Connection::received_bytes))},
       {"stalled_lost", real(published * stalled.size()) - drained},
       {"misordered", of_all_readers(&Connection::misordered)},
       {"disconnected", of_all_readers(&Connection::closed)},
       {"seconds", seconds},
       {"drain_seconds", drain},
       {"per_second", ratio(delivered, seconds)},
       {"router_cpu_seconds", cpu},
       {"per_cpu_second", ratio(delivered, cpu)},
       {"busy_percent", 100 * ratio(cpu, seconds)},
       {"peak_rss_mib", peak_resident_mib(options.pid)},
       {"kib_per_idle", ratio(idle_kib, real(idle.size()))},
       {"p50_us", percentile_us(latencies_ns, 0.5)},
       {"p99_us", percentile_us(latencies_ns, 0.99)}});
}

}  // namespace
}  // namespace wampload

int main(int argc, char** argv) {
  std::signal(SIGPIPE, SIG_IGN);  // OpenSSL writes without MSG_NOSIGNAL
  try {
    wampload::run(wampload::parse_options({argv + 1, argv + argc}));
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "wampload: %s\n", error.what());
    return 1;
  }
}
