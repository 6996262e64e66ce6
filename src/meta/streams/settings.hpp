// What the configuration says about a realm's streams.
#pragma once

namespace spillway::meta::streams {

struct Settings {};

}  // namespace spillway::meta::streams
