// The [realm.listen] table.
#include "router/config_sections.hpp"

namespace spillway::router {

void read_listen(ConfigTable& table, RealmConfig& realm) {
  using namespace std::chrono_literals;
  table.table("listen", [&settings = realm.listen](ConfigTable& listen) {
    assign(settings.scheduler, listen.parsed("scheduler", policy::scheduler_named));
    assign(settings.offer_timeout, listen.duration("offer_timeout", 1ms));
    assign(settings.rediscover, listen.duration("rediscover", 1ms));
    assign(settings.linger, listen.duration("linger", 0ms));
    assign(settings.max_listeners, listen.integer("max_listeners", 0));
    assign(settings.max_offers, listen.integer("max_offers", 1));
  });
}

}  // namespace spillway::router
