#include "router/config_sections.hpp"

namespace spillway::router {

void read_auth(ConfigTable& /*table*/, RealmConfig& /*realm*/) {}

}  // namespace spillway::router
