#pragma once

#include "oracle/checker/traces/prove.h"

namespace fuseproof::cli {

/// A page for a witness that lies in no plan. It draws the source beside what runs, as operations on storages.
std::string effects_picture_of(const checker::traces::Capture& capture, const checker::traces::Objection& objection,
                               const std::string& title, const std::string& report);

}  // namespace fuseproof::cli
