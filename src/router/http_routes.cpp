#include "router/http_routes.hpp"

#include "base/log.hpp"
#include "console/files.hpp"
#include "router/process_metrics.hpp"

namespace spillway::router {
namespace {

using transports::HttpResponder;
using transports::HttpResponse;
using transports::HttpStatus;

constexpr std::string_view kConsoleFolder = "/console/";
// The page may only load its own files and open a WebSocket to its own origin. No string can become
// markup or script in it, and no other page can frame it.
constexpr const char* kConsolePolicy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'";

const char* content_type_of(std::string_view name) {
  if (name.ends_with(".js")) return "text/javascript; charset=utf-8";
  if (name.ends_with(".css")) return "text/css; charset=utf-8";
  return name.ends_with(".svg") ? "image/svg+xml" : "text/html; charset=utf-8";
}

HttpResponse console_response(const transports::HttpRequest& request) {
  const std::string_view path = request.path;
  // The page names its files relative to /console, so that a proxy may put it under any prefix.
  if (path == kConsoleFolder || path == "/console/index.html") {
    return {.status = HttpStatus::moved, .headers = {{"Location", "../console" + request.query}}};
  }
  const auto name = path == "/console" ? "index.html" : path.substr(kConsoleFolder.size());
  const std::string_view file = console::file_named(name);
  if (file.empty()) return {HttpStatus::not_found, "the console has no such file\n"};
  return {
      .body = std::string(file),
      .content_type = content_type_of(name),
      .headers = {{"Content-Security-Policy", kConsolePolicy}, {"Referrer-Policy", "no-referrer"}}};
}

// Runs `query(realm, reply)` on each realm's thread, and then `done` on `loop` with all the
// replies.
template <class Part, class Query>
void query_realms(const Realms& realms, transports::EventLoop& loop, Query query,
                  std::function<void(const std::vector<Part>&)> done) {
  struct Round {
    std::vector<Part> parts;  // in the order of the realms
    std::size_t missing;
    std::function<void(const std::vector<Part>&)> done;
  };
  const auto round = std::make_shared<Round>(
      Round{std::vector<Part>(realms.size()), realms.size(), std::move(done)});
  std::size_t index = 0;
  for (const auto& [name, hosted] : realms) {
    const auto reply = [&loop, round, index = index++](Part part) {
      loop.post([round, index, part = std::move(part)] {
        round->parts[index] = part;
        if (--round->missing == 0) round->done(round->parts);
      });
    };
    hosted->owner.loop().post([query, &realm = *hosted, reply] { query(realm, reply); });
  }
}

void collect_not_ready_reasons(const HostedRealm& hosted,
                               const std::function<void(std::string)>& reply) {
  const auto why = hosted.not_ready();
  reply(why ? fmt::format("realm {}: {}\n", hosted.name, why->reason) : "");
}

void collect_metrics(HostedRealm& hosted, const std::function<void(meta::Metrics)>& reply) {
  const auto missing = std::make_shared<std::size_t>(hosted.features.size());
  const auto on_refreshed = [&hosted, reply, missing] {
    if (--*missing > 0) return;
    meta::Metrics metrics({{"realm", hosted.name}});
    hosted.stats.add_metrics(metrics);
    for (const auto& feature : hosted.features) feature->add_metrics(metrics);
    reply(std::move(metrics));
  };
  for (const auto& feature : hosted.features) feature->refresh_metrics(on_refreshed);
}

}  // namespace

bool HttpRoutes::handle_request(const transports::HttpRequest& request,
                                const transports::EnabledRoutes& routes,
                                const HttpResponder& respond) {
  const auto is_on = [&](bool served) {
    if (!served) respond({HttpStatus::not_found, "this listener has that route switched off\n"});
    return served;
  };
  const std::string& path = request.path;
  if (path == "/healthz") {
    if (is_on(routes.healthz)) respond({.body = "ok\n"});
  } else if (path == "/readyz") {
    if (is_on(routes.readyz)) readyz_.add(respond);
  } else if (path == "/metrics") {
    if (is_on(routes.metrics)) metrics_.add(respond);
  } else if (path == "/console" || path.starts_with(kConsoleFolder)) {
    if (is_on(routes.console)) respond(console_response(request));
  } else {
    return false;
  }
  return true;
}

void HttpRoutes::respond_readyz(const HttpResponder& respond) {
  query_realms<std::string>(
      dependencies_.dispatcher.realms(), dependencies_.listeners.loop, collect_not_ready_reasons,
      [this, respond](const std::vector<std::string>& realms) {
        std::string reasons = draining_ ? "the router is shutting down\n" : "";
        for (const std::string& lines : realms) reasons += lines;
        respond(reasons.empty() ? HttpResponse{.body = "ready\n"}
                                : HttpResponse{HttpStatus::unavailable, reasons});
      });
}

void HttpRoutes::respond_metrics(const HttpResponder& respond) {
  query_realms<meta::Metrics>(
      dependencies_.dispatcher.realms(), dependencies_.listeners.loop, collect_metrics,
      [this, respond](const std::vector<meta::Metrics>& realms) {
        meta::Metrics all = router_metrics();
        for (const meta::Metrics& metrics : realms) all.merge(metrics);
        respond({.body = all.text(), .content_type = "text/plain; version=0.0.4; charset=utf-8"});
      });
}

meta::Metrics HttpRoutes::router_metrics() const {
  meta::Metrics metrics;
  metrics.gauge("spillway_build_info", "Always 1, with the version as a label.")
      .add(1, {{"version", SPILLWAY_VERSION}});
  add_listener_metrics(metrics);

  const policy::MemoryBudget& memory = dependencies_.storage.budget();
  const policy::SpillStore* disk = dependencies_.storage.spill();
  metrics.gauge("spillway_overflow_used_bytes", "What all backlogs together occupy.")
      .add(memory.used(), {{"medium", "memory"}})
      .add(disk == nullptr ? 0 : disk->disk_bytes(), {{"medium", "disk"}});
  metrics.gauge("spillway_overflow_budget_bytes", "The limit on spillway_overflow_used_bytes.")
      .add(memory.limit(), {{"medium", "memory"}})
      .add(disk == nullptr ? 0 : disk->disk_budget(), {{"medium", "disk"}});

  metrics.gauge("process_start_time_seconds", "When the router started, in seconds since 1970.")
      .add(std::chrono::system_clock::to_time_t(started_));
  add_process_metrics(metrics);
  return metrics;
}

void HttpRoutes::add_listener_metrics(meta::Metrics& metrics) const {
  const transports::ListenerGroup& listeners = dependencies_.listeners;
  const transports::Refusals& refusals = listeners.refusals;
  metrics.gauge("spillway_connections", "Open sockets of clients, this scrape's included.")
      .add(listeners.connections.total());
  metrics.gauge("spillway_max_connections", "The limit on spillway_connections.")
      .add(listeners.limits.max_connections);
  metrics
      .counter("spillway_connections_refused_total",
               "Sockets turned away before their first message.")
      .add(refusals.total);
  metrics.counter("spillway_connections_limited_total", "Connections turned away at a limit.")
      .add(refusals.max_connections, {{"limit", "max_connections"}})
      .add(refusals.max_connections_per_address, {{"limit", "max_connections_per_address"}})
      .add(refusals.max_login_message, {{"limit", "max_login_message"}})
      .add(refusals.tls_handshakes, {{"limit", "tls_handshakes"}})
      .add(listeners.memory.budget.evictions(), {{"limit", "login_memory"}})
      .add(dependencies_.input_budget.evictions.load(), {{"limit", "max_input"}});
  metrics.gauge("spillway_input_bytes", "What unhandled input takes of max_input.")
      .add(dependencies_.input_budget.used());
  metrics.gauge("spillway_login_memory_bytes", "What unfinished handshakes and logins hold.")
      .add(listeners.memory.budget.used());
}

}  // namespace spillway::router
