#include "router/config_sections.hpp"

namespace spillway::router {

void read_listen(ConfigTable& /*table*/, RealmConfig& /*realm*/) {}

}  // namespace spillway::router
