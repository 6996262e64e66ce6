// The Feature that gives a realm's token checks their clock, their HTTP client and their thread.
#pragma once

#include <memory>

#include "auth/auth_service.hpp"
#include "router/auth_callback_runner.hpp"
#include "router/features/feature.hpp"

namespace spillway::router {

// Both must outlive the feature.
std::unique_ptr<Feature> make_tokens(const FeatureContext& context, auth::AuthService& auth,
                                     AuthCallbackRunner& runner);

}  // namespace spillway::router
