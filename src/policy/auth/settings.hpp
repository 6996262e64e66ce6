// What the configuration says about who may join a realm, and with which rights.
#pragma once

namespace spillway::policy::auth {

struct Settings {
  // Whether anyone may join, with every right.
  bool admits_anyone() const { return true; }
};

}  // namespace spillway::policy::auth
