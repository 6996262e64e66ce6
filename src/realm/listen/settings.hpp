// The [realm.listen] table of the configuration.
#pragma once

namespace spillway::realm::listen {

struct Settings {};

}  // namespace spillway::realm::listen
